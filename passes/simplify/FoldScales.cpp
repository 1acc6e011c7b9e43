//===- FoldScales.cpp - Fold constant factors into exponentials -----------===//
//
// A positive constant `c` is pushed towards the exponential, which has to
// multiply by log2(e) anyway:
//
//   where(mask, x * c, -inf)  =>  where(mask, x, -inf) * c
//   max(x * c)                =>  max(x) * c
//   exp(x * c - shared)       =>  scaled_exp(x * c, shared)
//
// A division by `c` moves likewise. It becomes `x * (1 / c)` where that is exact, or
// has the flag `arcp`; see dialects/tile/Rounding.h.
//
// A running maximum soon stops growing, so the factor that rescales a product's
// accumulator is nearly always exp(0):
//
//   dot(a, b, acc * shared exp)  =>  dot(a, b, rescale(acc, shared exp))
//
// Skips:    everything under --precise; a subtrahend that is not a broadcast; an
//           `exp` without the flag `afn`.
// Numerics: `x * (1 / c)` rounds twice, and `scaled_exp` once less. The rest are exact.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Rounding.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FOLDSCALES
#include "passes/Passes.h.inc"

namespace {

std::optional<float> constantOf(Value value) {
  auto constant = dyn_cast_or_null<FloatAttr>(splatConstantOf(value));
  if (!constant || !constant.getType().isF32())
    return std::nullopt;
  return constant.getValue().convertToFloat();
}

/// A constant that is positive, and far from where it or its inverse would overflow.
std::optional<float> scaleOf(Value tile) {
  std::optional<float> value = constantOf(tile);
  return value && *value >= 0x1p-30F && *value <= 0x1p30F ? value : std::nullopt;
}

struct Scaled {
  Value source;
  float scale;
  bool divides = false;
};

std::optional<Scaled> matchScaled(Value value) {
  Operation *op = value.getDefiningOp();
  bool divides = isa_and_present<arith::DivFOp>(op);
  if (divides || isa_and_present<arith::MulFOp>(op))
    for (int side : {1, 0})
      if (auto scale = side || !divides ? scaleOf(op->getOperand(side)) : std::nullopt)
        return Scaled{op->getOperand(1 - side), *scale, divides};
  return std::nullopt;
}

Value buildScaled(ImplicitLocOpBuilder &b, const Scaled &scaled, arith::FastMathFlags flags = {}) {
  Value factor = arith::ConstantOp::create(b, b.getF32FloatAttr(scaled.scale));
  if (isa<TensorType>(scaled.source.getType()))
    factor = tile::SplatOp::create(b, scaled.source.getType(), factor);
  return scaled.divides ? Value(arith::DivFOp::create(b, scaled.source, factor))
                        : arith::MulFOp::create(b, scaled.source, factor, flags);
}

Value byReciprocal(ImplicitLocOpBuilder &b, arith::DivFOp quotient) {
  using arith::FastMathFlags;
  std::optional<float> scale = scaleOf(quotient.getRhs());
  if (!scale ||
      !(tile::hasFlag(quotient, FastMathFlags::arcp) || APFloat(*scale).getExactInverse(nullptr)))
    return {};
  return buildScaled(b, {quotient.getLhs(), 1 / *scale},
                     quotient.getFastmath() & FastMathFlags::contract);
}

/// A copy of `op` that takes operand `index` without its scale, and applies the scale after.
Value scaleAfter(ImplicitLocOpBuilder &b, Operation *op, unsigned index) {
  std::optional<Scaled> scaled = matchScaled(op->getOperand(index));
  if (!scaled)
    return {};
  Operation *copy = b.clone(*op);
  copy->setOperand(index, scaled->source);
  scaled->source = copy->getResult(0);
  return buildScaled(b, *scaled);
}

Value rescaleAccumulator(ImplicitLocOpBuilder &b, arith::MulFOp product) {
  auto dot = product->hasOneUse() ? dyn_cast<tile::DotOp>(*product->user_begin()) : nullptr;
  if (!dot || dot.getAcc() != product || !dot.getType().getElementType().isF32())
    return {};
  for (int side : {1, 0}) {
    Value factor = product->getOperand(side), source = factor;
    while (source.getDefiningOp() && sourceAxesOf(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (isRepeated(factor) && isa_and_present<math::ExpOp, math::Exp2Op>(source.getDefiningOp()))
      return tile::RescaleOp::create(b, product.getType(), product->getOperand(1 - side), factor);
  }
  return {};
}

/// What replaces `op`, or null.
Value fold(ImplicitLocOpBuilder &b, Operation *op) {
  if (auto quotient = dyn_cast<arith::DivFOp>(op))
    return byReciprocal(b, quotient);
  if (auto product = dyn_cast<arith::MulFOp>(op))
    return rescaleAccumulator(b, product);
  if (isa<arith::SelectOp>(op))
    for (unsigned arm : {1, 2})
      if (std::optional<float> fill = constantOf(op->getOperand(3 - arm));
          fill && std::isinf(*fill))
        return scaleAfter(b, op, arm);
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    if (reduce.getKind() == arith::AtomicRMWKind::maximumf)
      return scaleAfter(b, op, 0);
  if (auto exp = dyn_cast<math::ExpOp>(op); exp && getElementTypeOrSelf(exp.getType()).isF32()) {
    auto difference = exp.getOperand().getDefiningOp<arith::SubFOp>();
    if (!difference || !isRepeated(difference.getRhs()) ||
        !tile::hasFlag(exp, arith::FastMathFlags::afn))
      return {};
    Scaled scaled = matchScaled(difference.getLhs()).value_or(Scaled{difference.getLhs(), 1});
    return tile::ScaledExpOp::create(b, exp.getType(), scaled.source, difference.getRhs(),
                                     APFloat(scaled.scale), scaled.divides);
  }
  return {};
}

struct FoldScales : impl::FoldScalesBase<FoldScales> {
  void runOnOperation() override {
    if (isPrecise(getOperation()))
      return;
    // Scales move only forwards, so one walk in program order carries each all the way.
    getOperation().walk([](Operation *op) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (Value folded = fold(b, op)) {
        op->getResult(0).replaceAllUsesWith(folded);
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace tilec
