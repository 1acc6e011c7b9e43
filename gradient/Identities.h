//===- Identities.h - Algebra that spares a gradient some passes ----------===//
//
// With these two, the gradient of attention goes over its scores only where a
// product needs them.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "gradient/Sweep.h"

namespace tilec::gradient {

/// Whether the first of `ops` is a maximum or a minimum on which the others leave `outputs` not
/// depending, as `m` in `exp(x - m) / sum(exp(x - m))`. Its gradient is then zero.
bool isCancelledShift(llvm::ArrayRef<mlir::Operation *> ops, mlir::ValueRange outputs);

/// The sum along `axis` of `value` times its gradient, if a shorter sum gives it; or null. For
/// `o = p @ v`, `sum(p * dp)` is `sum(o * do)`.
Var sumTimesGradient(Sweep &sweep, mlir::Value value, int axis);

/// The type in which the gradients of a product are multiplied.
mlir::Type productTypeOf(tile::DotOp op);

} // namespace tilec::gradient
