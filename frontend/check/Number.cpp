//===- Number.cpp - Literals and compile-time numbers ---------------------===//
#include "frontend/check/Number.h"

#include "manifest/Element.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace tilec::frontend {
namespace {

/// Integers stay below 2 to this power, so that no step below overflows.
constexpr int maxBits = 100;

void checkMagnitude(double estimate, Place place) {
  if (std::abs(estimate) >= std::ldexp(1.0, maxBits))
    fail(Mistake::Range, place, "this integer is too large for any type");
}

Wide floorDiv(Wide a, Wide b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)); }

Wide multiply(Wide a, Wide b, Place place) {
  checkMagnitude(double(a) * double(b), place);
  return a * b;
}

Wide power(Wide base, Wide exponent, Place place) {
  if (exponent == 0)
    return 1;
  Wide root = power(base, exponent / 2, place);
  return multiply(multiply(root, root, place), exponent % 2 ? base : 1, place);
}

Wide foldIntegers(Op op, Wide a, Wide b, Place place) {
  if ((op == Op::ShiftLeft || op == Op::ShiftRight) && (b < 0 || b > maxBits))
    b = maxBits;
  switch (op) {
  case Op::Negate:
    return -a;
  case Op::Abs:
    return a < 0 ? -a : a;
  case Op::Invert:
    return ~a;
  case Op::NextPow2:
    return a <= 1 ? 1 : Wide{1} << Number{a - 1}.bits().getActiveBits();
  case Op::Add:
    return a + b;
  case Op::Subtract:
    return a - b;
  case Op::Multiply:
    return multiply(a, b, place);
  case Op::FloorDiv:
    return floorDiv(a, b);
  case Op::CeilDiv:
    return -floorDiv(-a, b);
  case Op::Modulo:
    return b == 0 ? 0 : a - floorDiv(a, b) * b;
  case Op::Power:
    return power(a, b, place);
  case Op::Min:
    return std::min(a, b);
  case Op::Max:
    return std::max(a, b);
  case Op::ShiftLeft:
    return multiply(a, Wide{1} << b, place);
  case Op::ShiftRight:
    return a >> b;
  case Op::And:
    return a & b;
  case Op::Or:
    return a | b;
  default:
    return a ^ b;
  }
}

double foldFloats(Op op, double a, double b) {
  auto expr = manifest::Expr::apply(op, {manifest::Expr::real(a), manifest::Expr::real(b)});
  return manifest::toDouble(manifest::evaluate(expr, {}, {}));
}

} // namespace

Number Number::parse(const Expr &literal) {
  std::string digits = llvm::StringRef(literal.text).lower();
  std::erase(digits, '_');
  if (literal.is(Expr::Kind::Boolean))
    return {digits == "true"};
  if (literal.is(Expr::Kind::Float)) {
    double real = 0;
    if (llvm::StringRef(digits).getAsDouble(real) || std::isinf(real))
      fail(Mistake::Range, literal.place, literal.text + " does not fit in `f64`");
    return {real};
  }
  uint64_t integer = 0;
  bool prefixed = digits.size() > 1 && llvm::isAlpha(digits[1]);
  if (llvm::StringRef(digits).getAsInteger(prefixed ? 0 : 10, integer))
    fail(Mistake::Range, literal.place, literal.text + " does not fit in 64 bits");
  return {Wide{integer}};
}

DType Number::defaultType() const {
  return isBool() ? DType::Bool : isFloat() ? DType::F32 : DType::I64;
}

Wide Number::integer() const { return isBool() ? std::get<bool>(value) : std::get<Wide>(value); }

llvm::APInt Number::bits() const {
  return {128, llvm::ArrayRef<uint64_t>{uint64_t(integer()), uint64_t(integer() >> 64)}};
}

double Number::real() const { return isFloat() ? std::get<double>(value) : double(integer()); }

std::string Number::spell() const {
  return isBool()    ? manifest::spell(std::get<bool>(value))
         : isFloat() ? manifest::spell(real())
                     : llvm::toString(bits(), 10, true);
}

bool isComparison(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

Number fold(Op op, const Number &a, const Number &b, Place place) {
  bool real = a.isFloat() || b.isFloat();
  if (isComparison(op))
    return {(real ? foldFloats(op, a.real(), b.real())
                  : foldFloats(op, double(a.integer() - b.integer()), 0)) != 0};
  if (real || op == Op::Divide || (op == Op::Power && b.integer() < 0))
    return {foldFloats(op, a.real(), b.real())};
  if (op == Op::Invert && a.isBool())
    return {a.integer() == 0};
  Wide result = foldIntegers(op, a.integer(), b.integer(), place);
  checkMagnitude(double(result), place);
  if (a.isBool() && b.isBool() &&
      llvm::is_contained({Op::And, Op::Or, Op::Xor, Op::Min, Op::Max}, op))
    return {result != 0};
  return {result};
}

} // namespace tilec::frontend
