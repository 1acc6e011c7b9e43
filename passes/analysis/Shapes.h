//===- Shapes.h - Seeing through ops that only rearrange a tile -----------===//
#pragma once

#include "mlir/IR/Operation.h"

namespace tilec {

/// For a broadcast, a permutation or a reshape of unit axes: the source axis behind each axis of
/// the result, or -1 where the result does not vary. Nothing for any other op.
std::optional<llvm::SmallVector<int>> sourceAxesOf(mlir::Operation *op);

/// The constant that fills `tile`, or null.
mlir::TypedAttr splatConstantOf(mlir::Value tile);

/// Whether `tile` is filled with zeros.
bool isZero(mlir::Value tile);

/// Whether each element of `tile` stands at least twice in it, by construction.
bool isRepeated(mlir::Value tile);

} // namespace tilec
