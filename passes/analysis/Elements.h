//===- Elements.h - One element of a tile, as scalar ops ------------------===//
//
// Element (i, j) of `table[(start + arange(64)) // 16][:, None] + arange(8)` is
// `table[(start + i) // 16] + j`. Whoever has the scalars can work that out, with no
// tiles and no layouts.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/Builders.h"

#include <map>

namespace tilec {

/// An i64 for each axis, where null stands for 0.
using Position = llvm::SmallVector<mlir::Value, 4>;

class Elements {
public:
  /// Builds at the end of `home` or, with none, just before the op of each tile.
  explicit Elements(mlir::Block *home = nullptr) : home(home) {}

  /// Null, perhaps with dead ops left behind, unless `tile` is made only of scalars, coordinates,
  /// integer arithmetic, and loads of tensors that nothing writes.
  mlir::Value at(mlir::Value tile, const Position &position);

  /// The element of the operand that a broadcast, permutation or reshape puts at `position`.
  Position inSourceOf(mlir::Operation *op, const Position &position);

  /// The sum of the coordinates, each times its weight.
  mlir::Value weigh(mlir::Operation *op, const Position &position, llvm::ArrayRef<int64_t> weights);

private:
  mlir::Value build(mlir::Operation *op, const Position &position);
  mlir::ImplicitLocOpBuilder builderFor(mlir::Operation *op) const;

  mlir::Block *home;
  std::map<llvm::SmallVector<void *, 4>, mlir::Value> known;
  int depth = 0;
};

} // namespace tilec
