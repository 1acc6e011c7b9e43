//===- Interface.h - What a derived kernel takes, and is launched with ----===//
#pragma once

#include "dialects/tile/Entries.h"
#include "fusion/terms/Pool.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::fusion {

struct Derived {
  tile::EntryModule kernel; ///< It has no name yet.
  manifest::Launch launch;
};

/// Each argument is added when it is first asked for.
class Interface {
public:
  Interface(Pool &pool, mlir::Location location);

  mlir::Block &entry() { return function.front(); }
  /// A `tile.view` of `Pool::view(number)`.
  mlir::Value view(int number, manifest::Mode mode);
  mlir::Value input(Term input);
  /// A number that is known at launch, or 0 if that is negative.
  mlir::Value extent(Term extent);
  /// Adds an axis to the grid, with a program for each `tile` of each extent.
  void addGridAxis(llvm::ArrayRef<std::pair<Term, int64_t>> extentsAndTiles);

  Derived finish();

private:
  manifest::Expr declareExtent(Term extent);
  mlir::Value addArgument(mlir::Type type, manifest::Argument argument, manifest::Operand operand);

  Pool &pool;
  Derived derived;
  mlir::func::FuncOp function;
  llvm::DenseMap<int, std::pair<mlir::Value, size_t>> views; ///< With their places as arguments.
  llvm::DenseMap<Term, mlir::Value> scalars;
  Terms dimensions;
};

} // namespace tilec::fusion
