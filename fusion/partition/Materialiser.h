//===- Materialiser.h - Decides which values go through memory ------------===//
#pragma once

#include "fusion/partition/Body.h"

namespace tilec::fusion {

/// The most elements, along axes of compile-time extent, that one program takes on beside a row.
constexpr int64_t smallExtent = 256;

/// Beyond this many, reading a value's inputs again costs more than storing it.
constexpr size_t maxRepeatedInputs = 4;

/// What an element of a value takes, as far back as values that are materialised.
struct Effort {
  int products = 0; ///< How deeply they nest.
  int gathers = 0;  ///< How deeply gathers of computed values nest.
  int passes = 0;   ///< How many broadcast reductions wait for one another.
  int depth = 0;    ///< The longest path of ops.
  bool computes = false;
  llvm::SmallVector<int64_t, 2> rows; ///< The extents that it reduces.
  /// The loads and materialised values that it reads, other than through a broadcast: at most one
  /// too many.
  llvm::SmallVector<mlir::Value, maxRepeatedInputs + 1> inputs;

  // What each element has of its own, and does not share with others through a broadcast.
  bool ownsReduction = false;
  mlir::Value ownProduct, ownScan;
  /// A reduction that is repeated along the long axis that it reduced.
  mlir::Value repeated;

  bool isHeavy() const { return products || !rows.empty() || ownScan; }
  bool ownsHeavy() const { return ownsReduction || ownProduct || ownScan; }
  bool isCheapToRepeat() const { return !ownsHeavy() && inputs.size() <= maxRepeatedInputs; }
};

class Materialiser {
public:
  explicit Materialiser(Body &body) : body(body) {}

  /// Materialises what each op of the func cannot take as an operand.
  void run();
  /// Materialises `value`, or something nearby that is cheaper to store. Says whether that is news.
  bool materialiseNear(mlir::Value value, const std::string &reason);
  /// Materialises just `value`.
  bool materialise(mlir::Value value, const std::string &reason);

  /// What a user of `value` takes on.
  Effort effortOf(mlir::Value value) {
    return body.isMaterialised(value) ? Effort{.inputs = {value}} : definitionOf(value);
  }

private:
  Effort definitionOf(mlir::Value value);
  void visitOperands(mlir::Operation *op);
  void visitBroadcast(mlir::Operation *op);
  void visitDot(tile::DotOp dot);
  void visitReshape(tile::ReshapeOp reshape);
  void visitRoot(mlir::Value value);
  mlir::Value rise(mlir::Value value);
  mlir::Value sink(mlir::Value value);

  Body &body;
  llvm::DenseMap<mlir::Value, Effort> known;
};

} // namespace tilec::fusion
