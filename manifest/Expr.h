//===- Expr.h - What the launcher computes from a call's arguments --------===//
//
// Extents, grids and launch-time asserts are expressions over dimensions and
// scalar arguments, with the language's semantics: integers are `i64` and wrap,
// `//` and `%` round down, and dividing an integer by zero gives 0. A bool is
// 0 or 1. An operation with a float operand is computed in `f64`; `Cast` gives
// the effect of any narrower type.
//
//   cdiv(M, 128)  is  Expr::apply(Op::CeilDiv, {Expr::dimension(0), Expr::constant(128)})
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Value.h"

#include <span>
#include <vector>

namespace tilec::manifest {

enum class Op {
  // No operands.
  Constant,
  Dimension,
  Argument,
  // One operand.
  Cast,
  Negate,
  Abs,
  Not,    ///< Logical.
  Invert, ///< Bitwise.
  NextPow2,
  // Two operands.
  Add,
  Subtract,
  Multiply,
  Divide, ///< Always gives a float.
  FloorDiv,
  CeilDiv,
  Modulo,
  Power,
  Min,
  Max,
  ShiftLeft,
  ShiftRight,
  And, ///< Bitwise, and so logical on bools; likewise `Or` and `Xor`.
  Or,
  Xor,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  // Three operands: the condition first.
  Select,
};

struct Expr {
  Op op = Op::Constant;
  Scalar value = std::int64_t{0};      ///< Constant.
  int index = 0;                       ///< Dimension, Argument: its place in the signature.
  ElementType type = ElementType::I64; ///< Cast.
  std::vector<Expr> operands;

  static Expr constant(std::int64_t value) { return {.value = value}; }
  static Expr real(double value) { return {.value = value}; }
  static Expr dimension(int index) { return {.op = Op::Dimension, .index = index}; }
  /// `index` counts all of the entry's arguments, tensors too.
  static Expr argument(int index) { return {.op = Op::Argument, .index = index}; }
  static Expr cast(ElementType type, Expr operand) {
    return {.op = Op::Cast, .type = type, .operands = {std::move(operand)}};
  }
  static Expr apply(Op op, std::vector<Expr> operands) {
    return {.op = op, .operands = std::move(operands)};
  }

  bool operator==(const Expr &) const = default;
};

/// How many operands `op` takes.
int arityOf(Op op);

/// `arguments` has one item for each of the entry's arguments; those of tensors are not read.
Scalar evaluate(const Expr &expr, std::span<const std::int64_t> dimensions,
                std::span<const Scalar> arguments);
/// The same, cast to `i64`.
std::int64_t evaluateInteger(const Expr &expr, std::span<const std::int64_t> dimensions,
                             std::span<const Scalar> arguments);

} // namespace tilec::manifest
