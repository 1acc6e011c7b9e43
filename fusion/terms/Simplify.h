//===- Simplify.h - Exact rewrites of elementwise terms -------------------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

/// A simpler term that equals the `Map` in `node` wherever its axes are in range, or null.
Term simplify(Pool &pool, const Node &node);

/// The `extent` of `max(extent, 1)`, or else `divisor` itself.
Term unguarded(Term divisor);

/// Builds the op of a `Map` on `operands`.
mlir::Operation *buildMap(mlir::OpBuilder &builder, mlir::Location location, const Node &node,
                          mlir::ValueRange operands, mlir::Type type);

} // namespace tilec::fusion
