//===- Operators.h - Arithmetic on numbers and tiles ----------------------===//
#pragma once

#include "frontend/check/Types.h"

namespace tilec::frontend {

/// The operation that a binary operator other than `@` and `is` stands for.
Op binaryOp(std::string_view spelling);

/// The operator or the built-in that stands for `op`, which has operands.
std::string_view spellingOf(Op op);

/// `Negate`, `Abs`, `Invert` or `NextPow2`.
Value unary(Emitter &emitter, Op op, const Value &operand);
/// Any operation of two operands. No IR that it emits is ever undefined.
Value binary(Emitter &emitter, Op op, const Value &a, const Value &b);

} // namespace tilec::frontend
