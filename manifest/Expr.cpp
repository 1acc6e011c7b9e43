//===- Expr.cpp - What the launcher computes from a call's arguments ------===//
#include "manifest/Expr.h"

#include "manifest/Element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace tilec::manifest {
namespace {

using Int = std::int64_t;
using Bits = std::uint64_t;

Int toInteger(Scalar value) { return std::get<Int>(cast(ElementType::I64, value)); }

Int floorDiv(Int a, Int b) {
  if (b == 0 || b == -1)
    return Int(Bits(a) * Bits(b));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

Int modulo(Int a, Int b) { return b == 0 ? 0 : Int(Bits(a) - Bits(floorDiv(a, b)) * Bits(b)); }

Int power(Int base, Int exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  Bits result = 1;
  for (Bits factor = base, rest = exponent; rest; rest >>= 1, factor *= factor)
    result *= rest & 1 ? factor : 1;
  return Int(result);
}

template <typename T>
Int compare(Op op, T a, T b) {
  switch (op) {
  case Op::Equal:
    return a == b;
  case Op::NotEqual:
    return a != b;
  case Op::Less:
    return a < b;
  case Op::LessEqual:
    return a <= b;
  case Op::Greater:
    return a > b;
  default:
    return a >= b;
  }
}

Scalar applyToIntegers(Op op, Int a, Int b) {
  switch (op) {
  case Op::Negate:
    return Int(0 - Bits(a));
  case Op::Abs:
    return a < 0 ? Int(0 - Bits(a)) : a;
  case Op::Not:
    return Int{a == 0};
  case Op::Invert:
    return ~a;
  case Op::NextPow2:
    return a <= 1 ? 1 : Int(std::bit_ceil(Bits(a)));
  case Op::Add:
    return Int(Bits(a) + Bits(b));
  case Op::Subtract:
    return Int(Bits(a) - Bits(b));
  case Op::Multiply:
    return Int(Bits(a) * Bits(b));
  case Op::Divide:
    return double(a) / double(b);
  case Op::FloorDiv:
    return floorDiv(a, b);
  case Op::CeilDiv:
    return floorDiv(a, b) + (modulo(a, b) != 0);
  case Op::Modulo:
    return modulo(a, b);
  case Op::Power:
    return power(a, b);
  case Op::Min:
    return std::min(a, b);
  case Op::Max:
    return std::max(a, b);
  case Op::ShiftLeft:
    return Bits(b) < 64 ? Int(Bits(a) << b) : 0;
  case Op::ShiftRight:
    return a >> std::min<Bits>(b, 63);
  case Op::And:
    return a & b;
  case Op::Or:
    return a | b;
  case Op::Xor:
    return a ^ b;
  default:
    return compare(op, a, b);
  }
}

Scalar applyToFloats(Op op, double a, double b) {
  switch (op) {
  case Op::Negate:
    return -a;
  case Op::Abs:
    return std::abs(a);
  case Op::Not:
    return Int{a == 0};
  case Op::Add:
    return a + b;
  case Op::Subtract:
    return a - b;
  case Op::Multiply:
    return a * b;
  case Op::Divide:
    return a / b;
  case Op::FloorDiv:
  case Op::CeilDiv: {
    // As in Python, it is the exact quotient that is rounded: `1.0 // 0.1` is 9.
    double rest = std::fmod(a, b), fraction = b < 0 ? -rest : rest;
    if (std::isnan(rest))
      return a / b;
    double whole = std::nearbyint((a - rest) / b);
    return op == Op::FloorDiv ? whole - (fraction < 0) : whole + (fraction > 0);
  }
  case Op::Modulo: {
    double rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  case Op::Power:
    return std::pow(a, b);
  case Op::Min:
    return std::isnan(b) ? b : std::min(a, b);
  case Op::Max:
    return std::isnan(b) ? b : std::max(a, b);
  default:
    return op >= Op::Equal ? compare(op, a, b) : applyToIntegers(op, toInteger(a), toInteger(b));
  }
}

} // namespace

int arityOf(Op op) { return op < Op::Cast ? 0 : op < Op::Add ? 1 : op < Op::Select ? 2 : 3; }

Scalar evaluate(const Expr &expr, std::span<const Int> dimensions,
                std::span<const Scalar> arguments) {
  std::array<Scalar, 3> operands;
  for (int i = 0; i < arityOf(expr.op); ++i)
    operands[i] = evaluate(expr.operands[i], dimensions, arguments);
  const auto &[a, b, c] = operands;
  switch (expr.op) {
  case Op::Constant:
    return expr.value;
  case Op::Dimension:
    return dimensions[expr.index];
  case Op::Argument:
    return arguments[expr.index];
  case Op::Cast:
    return cast(expr.type, a);
  case Op::Select:
    return toDouble(a) != 0 ? b : c;
  default:
    if (std::holds_alternative<Int>(a) && std::holds_alternative<Int>(b))
      return applyToIntegers(expr.op, std::get<Int>(a), std::get<Int>(b));
    return applyToFloats(expr.op, toDouble(a), toDouble(b));
  }
}

Int evaluateInteger(const Expr &expr, std::span<const Int> dimensions,
                    std::span<const Scalar> arguments) {
  return toInteger(evaluate(expr, dimensions, arguments));
}

} // namespace tilec::manifest
