//===- Calls.h - Casts, built-ins, and inlining helpers -------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

Value evaluateCall(Context &context, const Expr &expr);
/// Calls `target`. The arguments' values are `given`, if any are, or else those of `actuals`.
/// `settings` stand in square brackets after an entry's name.
Value callValue(Context &context, const Value &target, const std::string &name,
                llvm::ArrayRef<Expr> actuals, llvm::ArrayRef<Value> given = {},
                llvm::ArrayRef<Expr> settings = {});

} // namespace tilec::frontend
