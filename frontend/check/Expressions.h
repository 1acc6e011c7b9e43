//===- Expressions.h - Operators, tuples and conditions -------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

Value evaluate(Context &context, const Expr &expr);
/// `a if c else b`, which may give a tensor unread.
Value evaluateConditional(Context &context, llvm::ArrayRef<Expr> operands);
Value operate(Context &context, std::string_view op, const Value &a, const Value &b);
/// A scalar as a `bool`, which is a number if `value` is.
Value truthOf(Context &context, const Value &value);
/// The same for what chooses between values, which in a `combine` helper may be a tile.
Value choiceOf(Context &context, const Value &value);

} // namespace tilec::frontend
