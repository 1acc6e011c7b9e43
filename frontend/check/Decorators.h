//===- Decorators.h - `@grid`, `@hint` and `@tune` ------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void applyDecorator(Context &context, const Expr &decorator);

} // namespace tilec::frontend
