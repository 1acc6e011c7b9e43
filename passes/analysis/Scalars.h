//===- Scalars.h - What is known of an integer before it is computed ------===//
#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "llvm/ADT/SetVector.h"

namespace tilec {

/// Of an integer, or of the elements of a tile of them.
mlir::ConstantIntRanges rangeOf(mlir::Value value);

/// Whether the integer `value` is always within `low` and `high`, both included.
bool isWithin(mlir::Value value, int64_t low, int64_t high);

inline bool isNonNegative(mlir::Value value) { return isWithin(value, 0, INT64_MAX); }

/// The loop whose counter is `value`, or null.
mlir::scf::ForOp loopCountedBy(mlir::Value value);

/// Every op that `values` are computed from, through the bounds of loops and into regions.
llvm::SetVector<mlir::Operation *> sourcesOf(mlir::ValueRange values);

/// Moves what computes the scalar `value` before `loop`, and says whether it could.
bool hoistScalar(mlir::Value value, mlir::scf::ForOp loop);

/// Moves before `point`, in order, each scalar op of `block` that needs nothing else from it.
void hoistScalars(mlir::Block &block, mlir::Operation *point);

} // namespace tilec
