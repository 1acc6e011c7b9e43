//===- Division.cpp - Quotients of f32s, from the hardware's reciprocal ---===//
//
// `a * (1 / b)` may be a last place or two off, which makes 41 / 41 less than 1. An
// `fma` gives its remainder exactly, and one more takes that back out.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Division.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

Value isSmaller(Builder &b, Value x, Value y) {
  return b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLT, b.createOrFold<math::AbsFOp>(x),
                                       b.createOrFold<math::AbsFOp>(y));
}

} // namespace

Divisor::Divisor(Builder &b, Value value) : b(b) {
  // Both sides are scaled, so that the reciprocal and the remainder stay normal numbers.
  auto scaleIf = [&](Value test, float factor, Value otherwise) {
    return b.createOrFold<arith::SelectOp>(test, b.f32(factor), otherwise);
  };
  scale = scaleIf(isSmaller(b, value, b.f32(0x1p-24F)), 0x1p24F,
                  scaleIf(isSmaller(b, b.f32(0x1p126F), value), 0.25F, b.f32(1)));
  scaled = b.createOrFold<arith::MulFOp>(value, scale);
  reciprocal = matchPattern(scaled, m_Constant()) ? b.createOrFold<arith::DivFOp>(b.f32(1), scaled)
                                                  : b.f32Instruction("rcp.approx.ftz.f32", scaled);
}

Value Divisor::divide(Value dividend) const {
  dividend = b.createOrFold<arith::MulFOp>(dividend, scale);
  Value guess = b.createOrFold<arith::MulFOp>(dividend, reciprocal);
  Value remainder = math::FmaOp::create(b, arith::NegFOp::create(b, guess), scaled, dividend);
  Value better = math::FmaOp::create(b, remainder, reciprocal, guess);
  // That test fails for a guess of zero, infinity or NaN, which is right as it is.
  return arith::SelectOp::create(b, isSmaller(b, remainder, dividend), better, guess);
}

} // namespace tilec::codegen
