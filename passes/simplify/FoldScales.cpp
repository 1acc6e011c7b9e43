//===- FoldScales.cpp - Fold uniform factors into exponentials ------------===//
//
// A positive constant `c` is pushed towards the exponential, which has to
// multiply by log2(e) anyway:
//
//   where(mask, x * c, -inf)  =>  where(mask, x, -inf) * c
//   max(x * c)                =>  max(x) * c
//   exp(x * c - shared)       =>  scaled_exp(x * c, shared), and `exp2` likewise
//
// A factor `s` that is known only at run time moves too, once a branch has dealt with
// one that is not positive. So does one under an affine mask with a finite fill, or that
// is added, once a branch has dealt with the tiles that the mask cuts:
//
//   x * s                     =>  (x if s > 0 else x * s) * (s if s > 0 else 1)
//   where(mask, x * c, fill)  =>  (x if uncut else where(...)) * (c if uncut else 1)
//   x * c + where(mask, 0, y) =>  likewise
//
// A division by `c` moves likewise. It becomes `x * (1 / c)` where that is exact, or
// has the flag `arcp`; see dialects/tile/Rounding.h. A division by `s` needs that flag.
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
#include "passes/analysis/AffineMasks.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/IRMapping.h"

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

/// The `x - shared` of an exponential that may take it in one step, or null.
arith::SubFOp differenceIn(Operation *exp) {
  if (!isa<math::ExpOp, math::Exp2Op>(exp) || !tile::hasFlag(exp, arith::FastMathFlags::afn) ||
      !getElementTypeOrSelf(exp->getResult(0)).isF32())
    return nullptr;
  auto difference = exp->getOperand(0).getDefiningOp<arith::SubFOp>();
  if (!difference || !isRepeated(difference.getRhs()))
    return nullptr;
  // In base 2, a product that may fuse with the subtraction is in that form already.
  Operation *first = difference.getLhs().getDefiningOp();
  return isa<math::Exp2Op>(exp) && first && tile::hasFlag(first, arith::FastMathFlags::contract)
             ? nullptr
             : difference;
}

/// Whether `value` is the `x` of such an exponential, perhaps after masks.
bool reachesExponential(Value value, int depth = 0) {
  constexpr int mostMasks = 8;
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (auto select = dyn_cast<arith::SelectOp>(user))
      return constantOf(select.getOperand(select.getTrueValue() == value ? 2 : 1)) &&
             depth < mostMasks && reachesExponential(select, depth + 1);
    return isa<arith::SubFOp>(user) && user->getOperand(0) == value &&
           llvm::any_of(user->getUsers(), differenceIn);
  });
}

/// The result of the last of `ops`, which is `source * scale` where `holds` is true, with a scale
/// that can move.
Value scaleIf(ImplicitLocOpBuilder &b, ArrayRef<Operation *> ops, Value holds, Value source,
              Value scale, Tested &tested) {
  scale = arith::SelectOp::create(b, holds, scale, Scaled().buildScale(b));
  tested.insert(scale);
  auto branch = scf::IfOp::create(b, source.getType(), holds, /*withElseRegion=*/true);
  OpBuilder then = branch.getThenBodyBuilder(), otherwise = branch.getElseBodyBuilder();
  scf::YieldOp::create(then, b.getLoc(), source);
  IRMapping copies;
  for (Operation *op : ops)
    otherwise.clone(*op, copies);
  scf::YieldOp::create(otherwise, b.getLoc(), copies.lookup(ops.back())->getResults());
  return buildScaled(b, {branch.getResult(0), 1, false, scale});
}

Value scaleAfterMask(ImplicitLocOpBuilder &b, arith::SelectOp select, Tested &tested) {
  for (unsigned arm : {1, 2}) {
    std::optional<float> fill = constantOf(select->getOperand(3 - arm));
    std::optional<Scaled> scaled = matchScaled(select->getOperand(arm), tested);
    if (!fill || !scaled)
      continue;
    if (std::isinf(*fill))
      return scaleAfter(b, select, arm, *scaled);
    if (!scaled->divides && isWorthGuarding(select) && reachesExponential(select)) {
      Value isUncut = buildIsAll(b, select.getCondition(), arm == 1);
      return scaleIf(b, {select->getOperand(arm).getDefiningOp(), select}, isUncut, scaled->source,
                     scaled->buildScale(b), tested);
    }
  }
  return {};
}

Value scaleAfterBias(ImplicitLocOpBuilder &b, arith::AddFOp sum, Tested &tested) {
  for (int side : {1, 0}) {
    auto select = sum->getOperand(side).getDefiningOp<arith::SelectOp>();
    if (!select || !isWorthGuarding(select) || !reachesExponential(sum))
      continue;
    bool common = constantOf(select.getTrueValue()) == 0;
    if (!common && constantOf(select.getFalseValue()) != 0)
      continue;
    Value other = sum->getOperand(1 - side);
    SmallVector<Operation *> ops = affinePartsOf(select.getCondition());
    std::optional<Scaled> scaled = matchScaled(other, tested);
    if (scaled && !scaled->divides)
      ops.push_back(other.getDefiningOp());
    else
      scaled = Scaled{other};
    ops.append({select, sum});
    return scaleIf(b, ops, buildIsAll(b, select.getCondition(), common), scaled->source,
                   scaled->buildScale(b), tested);
  }
  return {};
}

/// `exp((x - shared) * c)`. The difference is exact where it matters, and so is taken first.
Value scaleDifference(ImplicitLocOpBuilder &b, math::ExpOp exp, const Tested &tested) {
  std::optional<Scaled> scaled = matchScaled(exp.getOperand(), tested);
  auto difference =
      scaled && !scaled->divides ? scaled->source.getDefiningOp<arith::SubFOp>() : nullptr;
  if (!difference || !isRepeated(difference.getRhs()) ||
      !tile::hasFlag(exp, arith::FastMathFlags::afn))
    return {};
  Value zero = spread(b, Scaled{{}, 0}.buildScale(b), exp.getType());
  return tile::ScaledExpOp::create(b, exp.getType(), difference, zero, scaled->buildScale(b));
}

/// `op` is a product, or a quotient that may be one.
Value testFactor(ImplicitLocOpBuilder &b, Operation *op, Tested &tested) {
  bool divides = isa<arith::DivFOp>(op);
  for (int side : {1, 0}) {
    auto splat = op->getOperand(side).getDefiningOp<tile::SplatOp>();
    if (!splat || splatConstantOf(splat) || (divides && side == 0) ||
        !reachesExponential(op->getResult(0)))
      continue;
    Value factor = splat.getSource();
    if (divides)
      factor = arith::DivFOp::create(b, Scaled().buildScale(b), factor, arith::FastMathFlags::arcp);
    auto compare = [&](arith::CmpFPredicate predicate, float bound) {
      return arith::CmpFOp::create(b, predicate, factor, Scaled{{}, bound}.buildScale(b));
    };
    Value isPositive = compare(arith::CmpFPredicate::OGE, leastScale);
    Value isScale =
        arith::AndIOp::create(b, isPositive, compare(arith::CmpFPredicate::OLE, mostScale));
    return scaleIf(b, op, isScale, op->getOperand(1 - side), factor, tested);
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
  if (auto quotient = dyn_cast<arith::DivFOp>(op)) {
    Value product = byReciprocal(b, quotient);
    return product || !tile::hasFlag(op, arith::FastMathFlags::arcp) ? product
                                                                     : testFactor(b, op, tested);
  }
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
  if (auto sum = dyn_cast<arith::AddFOp>(op))
    return scaleAfterBias(b, sum, tested);
  arith::SubFOp difference = differenceIn(op);
  if (!difference)
    return isa<math::ExpOp>(op) ? scaleDifference(b, cast<math::ExpOp>(op), tested) : Value();
  std::optional<Scaled> found = matchScaled(difference.getLhs(), tested);
  if (!found && isa<math::Exp2Op>(op))
    return {};
  Scaled scaled = found.value_or(Scaled{difference.getLhs()});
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
