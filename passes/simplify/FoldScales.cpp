//===- FoldScales.cpp - Fold uniform factors into exponentials ------------===//
//
// A positive constant `c` is pushed towards the exponential, which has to
// multiply by log2(e) anyway:
//
//   where(mask, x * c, -inf)  =>  where(mask, x, -inf) * c
//   max(x * c)                =>  max(x) * c
//   exp(x * c - shared)       =>  scaled_exp(x * c, shared), and `exp2` likewise
//
// A finite fill moves too, if some float times `c` gives just that. A factor `s` that is
// known only at run time moves once a branch has dealt with one that is not positive:
//
//   x * s  =>  (x if s > 0 else x * s) * (s if s > 0 else 1)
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

/// A scale is positive, and far from where it or its inverse would overflow.
constexpr float leastScale = 0x1p-30F, mostScale = 0x1p30F;

std::optional<float> scaleOf(Value tile) {
  std::optional<float> value = constantOf(tile);
  return value && *value >= leastScale && *value <= mostScale ? value : std::nullopt;
}

/// The factors, known only at run time, that have been made scales.
using Tested = DenseSet<Value>;

struct Scaled {
  Value source;
  float scale = 1;
  bool divides = false;
  Value tested; ///< If there is one, it stands for `scale`.

  Value buildScale(ImplicitLocOpBuilder &b) const {
    return tested ? tested : arith::ConstantOp::create(b, b.getF32FloatAttr(scale));
  }
};

Value scalarIn(Value value) {
  auto splat = value.getDefiningOp<tile::SplatOp>();
  return splat ? splat.getSource() : value;
}

std::optional<Scaled> matchScaled(Value value, const Tested &tested) {
  Operation *op = value.getDefiningOp();
  bool divides = isa_and_present<arith::DivFOp>(op);
  if (!divides && !isa_and_present<arith::MulFOp>(op))
    return std::nullopt;
  if (Value factor = scalarIn(op->getOperand(1)); tested.contains(factor))
    return Scaled{op->getOperand(0), 1, false, factor};
  for (int side : {1, 0})
    if (auto scale = side || !divides ? scaleOf(op->getOperand(side)) : std::nullopt)
      return Scaled{op->getOperand(1 - side), *scale, divides};
  return std::nullopt;
}

Value spread(ImplicitLocOpBuilder &b, Value scalar, Type type) {
  return isa<TensorType>(type) ? tile::SplatOp::create(b, type, scalar) : scalar;
}

Value buildScaled(ImplicitLocOpBuilder &b, const Scaled &scaled, arith::FastMathFlags flags = {}) {
  Value factor = spread(b, scaled.buildScale(b), scaled.source.getType());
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
Value scaleAfter(ImplicitLocOpBuilder &b, Operation *op, unsigned index, Scaled scaled) {
  Operation *copy = b.clone(*op);
  copy->setOperand(index, scaled.source);
  scaled.source = copy->getResult(0);
  return buildScaled(b, scaled);
}

/// What becomes exactly `fill` when it is scaled, if anything does.
std::optional<float> unscaled(float fill, const Scaled &scaled) {
  if (std::isinf(fill))
    return fill;
  float guess = scaled.divides ? fill * scaled.scale : fill / scaled.scale;
  for (float each : {guess, std::nextafter(guess, INFINITY), std::nextafter(guess, -INFINITY)})
    if (!scaled.tested && std::isnormal(each) &&
        (scaled.divides ? each / scaled.scale : each * scaled.scale) == fill)
      return each;
  return std::nullopt;
}

/// The `x - shared` of an exponential that may take it in one step, or null.
arith::SubFOp differenceIn(Operation *exp) {
  if (!isa<math::ExpOp, math::Exp2Op>(exp) || !tile::hasFlag(exp, arith::FastMathFlags::afn) ||
      !getElementTypeOrSelf(exp->getResult(0)).isF32())
    return nullptr;
  auto difference = exp->getOperand(0).getDefiningOp<arith::SubFOp>();
  return difference && isRepeated(difference.getRhs()) ? difference : nullptr;
}

/// Whether `value` is the `x` of such an exponential, perhaps after masks.
bool reachesExponential(Value value, bool throughInfinite, int depth = 0) {
  constexpr int mostMasks = 8;
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (auto select = dyn_cast<arith::SelectOp>(user)) {
      std::optional<float> fill = constantOf(select.getOperand(select.getTrueValue() == value ? 2 : 1));
      return fill && (!throughInfinite || std::isinf(*fill)) && depth < mostMasks &&
             reachesExponential(select, throughInfinite, depth + 1);
    }
    return isa<arith::SubFOp>(user) && user->getOperand(0) == value &&
           llvm::any_of(user->getUsers(), differenceIn);
  });
}

Value scaleAfterMask(ImplicitLocOpBuilder &b, arith::SelectOp select, const Tested &tested) {
  for (unsigned arm : {1, 2}) {
    std::optional<float> fill = constantOf(select->getOperand(3 - arm));
    std::optional<Scaled> scaled = matchScaled(select->getOperand(arm), tested);
    std::optional<float> before = fill && scaled ? unscaled(*fill, *scaled) : std::nullopt;
    if (!before || (!std::isinf(*before) && !reachesExponential(select, false)))
      continue;
    if (!std::isinf(*before))
      select->setOperand(3 - arm, spread(b, Scaled{{}, *before}.buildScale(b), select.getType()));
    return scaleAfter(b, select, arm, *scaled);
  }
  return {};
}

Value testFactor(ImplicitLocOpBuilder &b, arith::MulFOp product, Tested &tested) {
  for (int side : {1, 0}) {
    auto splat = product->getOperand(side).getDefiningOp<tile::SplatOp>();
    if (!splat || splatConstantOf(splat) || !reachesExponential(product, true))
      continue;
    using enum arith::CmpFPredicate;
    auto number = [&](float value) { return Scaled{{}, value}.buildScale(b); };
    Value factor = splat.getSource(), source = product->getOperand(1 - side);
    Value isPositive = arith::CmpFOp::create(b, OGE, factor, number(leastScale));
    Value isScale =
        arith::AndIOp::create(b, isPositive, arith::CmpFOp::create(b, OLE, factor, number(mostScale)));
    Value scale = arith::SelectOp::create(b, isScale, factor, number(1));
    tested.insert(scale);
    auto branch = scf::IfOp::create(b, product.getType(), isScale, /*withElseRegion=*/true);
    OpBuilder then = branch.getThenBodyBuilder(), otherwise = branch.getElseBodyBuilder();
    scf::YieldOp::create(then, b.getLoc(), source);
    scf::YieldOp::create(otherwise, b.getLoc(), otherwise.clone(*product)->getResults());
    return buildScaled(b, {branch.getResult(0), 1, false, scale});
  }
  return {};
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
Value fold(ImplicitLocOpBuilder &b, Operation *op, Tested &tested) {
  if (auto quotient = dyn_cast<arith::DivFOp>(op))
    return byReciprocal(b, quotient);
  if (auto product = dyn_cast<arith::MulFOp>(op)) {
    Value rescaled = rescaleAccumulator(b, product);
    return rescaled ? rescaled : testFactor(b, product, tested);
  }
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return scaleAfterMask(b, select, tested);
  if (auto reduce = dyn_cast<tile::ReduceOp>(op);
      reduce && reduce.getKind() == arith::AtomicRMWKind::maximumf)
    if (std::optional<Scaled> scaled = matchScaled(reduce.getSource(), tested))
      return scaleAfter(b, op, 0, *scaled);
  arith::SubFOp difference = differenceIn(op);
  if (!difference)
    return {};
  Scaled scaled = matchScaled(difference.getLhs(), tested).value_or(Scaled{difference.getLhs()});
  return tile::ScaledExpOp::create(b, difference.getType(), scaled.source, difference.getRhs(),
                                   scaled.buildScale(b), scaled.divides, isa<math::Exp2Op>(op));
}

struct FoldScales : impl::FoldScalesBase<FoldScales> {
  void runOnOperation() override {
    if (isPrecise(getOperation()))
      return;
    // Scales move only forwards, so one walk in program order carries each all the way.
    Tested tested;
    getOperation().walk([&](Operation *op) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (Value folded = fold(b, op, tested)) {
        op->getResult(0).replaceAllUsesWith(folded);
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace tilec
