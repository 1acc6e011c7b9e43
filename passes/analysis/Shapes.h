//===- Shapes.h - Seeing through ops that only rearrange a tile -----------===//
#pragma once

#include "mlir/IR/Operation.h"

namespace tilec {

/// For a broadcast, a permutation or a reshape of unit axes: the source axis behind each axis of
/// the result, or -1 where the result does not vary. Nothing for any other op.
std::optional<llvm::SmallVector<int>> sourceAxesOf(mlir::Operation *op);

struct AxisMatch {
  int source;  ///< The axis of the source.
  int64_t run; ///< A power of two: for how many elements at a time the two move together.
};

/// The axis of a reshape's source that moves by one when `axis` of its result does, if any.
std::optional<AxisMatch> matchAxis(mlir::Operation *reshape, int axis);

/// Whether `op` is a reshape that leaves each register where it is, between tiles with layouts.
bool reshapesInPlace(mlir::Operation *op);

/// The constant that fills `tile`, or null.
mlir::TypedAttr splatConstantOf(mlir::Value tile);

/// Whether `tile` is filled with zeros.
bool isZero(mlir::Value tile);

/// Whether each element of `tile` stands at least twice in it, by construction.
bool isRepeated(mlir::Value tile);

} // namespace tilec
