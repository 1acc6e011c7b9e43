//===- FoldScales.cpp - Fold constant factors into exponentials -----------===//
//
// A positive constant `c` is pushed towards the exponential, which has to
// multiply by log2(e) anyway:
//
//   x / c                     =>  x * (1 / c)
//   where(mask, x * c, -inf)  =>  where(mask, x, -inf) * c
//   max(x * c)                =>  max(x) * c
//   exp(x * c - shared)       =>  scaled_exp(x * c, shared)
//
// A running maximum soon stops growing, so the factor that rescales a product's
// accumulator is nearly always exp(0):
//
//   dot(a, b, acc * shared exp)  =>  dot(a, b, rescale(acc, shared exp))
//
// Skips:    everything under --precise; a subtrahend that is not a broadcast.
// Numerics: `x / c` rounds twice, and `scaled_exp` once less. The rest are exact.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FOLDSCALES
#include "passes/Passes.h.inc"

namespace {

std::optional<float> constantOf(Value tile) {
  auto constant = dyn_cast_or_null<FloatAttr>(splatConstantOf(tile));
  if (!constant || !constant.getType().isF32() || !isa<TensorType>(tile.getType()))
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
};

std::optional<Scaled> matchScaled(Value value) {
  if (auto product = value.getDefiningOp<arith::MulFOp>())
    for (int side : {1, 0})
      if (std::optional<float> scale = scaleOf(product->getOperand(side)))
        return Scaled{product->getOperand(1 - side), *scale};
  return std::nullopt;
}

Value buildScaled(ImplicitLocOpBuilder &b, Value source, float scale) {
  Value factor = arith::ConstantOp::create(b, b.getF32FloatAttr(scale));
  if (isa<TensorType>(source.getType()))
    factor = tile::SplatOp::create(b, source.getType(), factor);
  return arith::MulFOp::create(b, source, factor);
}

/// A copy of `op` that takes operand `index` without its scale, and applies the scale after.
Value scaleAfter(ImplicitLocOpBuilder &b, Operation *op, unsigned index) {
  std::optional<Scaled> scaled = matchScaled(op->getOperand(index));
  if (!scaled)
    return {};
  Operation *copy = b.clone(*op);
  copy->setOperand(index, scaled->source);
  return buildScaled(b, copy->getResult(0), scaled->scale);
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
    if (std::optional<float> scale = scaleOf(quotient.getRhs()))
      return buildScaled(b, quotient.getLhs(), 1 / *scale);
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
    if (!difference || !isRepeated(difference.getRhs()))
      return {};
    Scaled scaled = matchScaled(difference.getLhs()).value_or(Scaled{difference.getLhs(), 1});
    return tile::ScaledExpOp::create(b, exp.getType(), scaled.source, difference.getRhs(),
                                     b.getF32FloatAttr(scaled.scale));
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
