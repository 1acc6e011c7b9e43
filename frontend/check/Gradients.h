//===- Gradients.h - `grad`, `detach` and `@gradient` ---------------------===//
//
// These leave `tile.grad` and `tile.redirect` in the IR, and `differentiate` replaces
// those once the func is complete. A rule is inlined only when a gradient reaches it,
// so it may call the very helper that it is for.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Whether `item`, or anything that it may call, has a `grad` in its source.
bool usesGrad(Context &context, const Item &item);

/// Evaluates the `x` of `grad`.
Value evaluateVariables(Context &context, const Expr &actual);

/// `value`, made a variable of its own, even if its caller has the same value under another name.
Value setApart(Emitter &emitter, Value value);

/// Runs the body of a helper whose parameters are bound, and applies its `@gradient`, if any.
Value withRule(Context &context, const Item &helper, Thunk body);

void differentiate(Context &context);

} // namespace tilec::frontend
