//===- Softmax.cpp - Exponentials over their sum --------------------------===//
#include "gradient/Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tilec::gradient {
namespace {

/// The `x` of `where(x == 0, constant, x)`, or else `value`.
Value unguarded(Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  auto test = select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  bool isGuard = test && test.getPredicate() == arith::CmpFPredicate::OEQ &&
                 test.getLhs() == select.getFalseValue() && constantOf(test.getRhs()) == 0.0 &&
                 constantOf(select.getTrueValue()) > 0.0;
  return isGuard ? test.getLhs() : value;
}

bool isNarrowProduct(Value value) {
  auto dot = value.getDefiningOp<tile::DotOp>();
  return dot && constantOf(dot.getAcc()) == 0.0 &&
         getElementTypeOrSelf(dot.getLhs()).getIntOrFloatBitWidth() <= 16;
}

/// `scores * factor`, if they are a product that is only scaled, capped or masked by -inf; or null.
/// A bias or a finite fill may be huge, and alike in a whole row: a logarithm is lost beside that.
Var scaledScores(Var scores, double factor) {
  Operation *op = scores.ir.getDefiningOp();
  if (auto select = dyn_cast_if_present<arith::SelectOp>(op)) {
    bool keepsFirst = constantOf(select.getFalseValue()) == -HUGE_VAL;
    if (!keepsFirst && constantOf(select.getTrueValue()) != -HUGE_VAL)
      return {};
    Var kept = scaledScores(scores.with(op->getOperand(keepsFirst ? 1 : 2)), factor);
    Var mask = scores.with(select.getCondition());
    return kept ? where(keepsFirst ? mask : ~mask, kept, -HUGE_VAL) : kept;
  }
  if (isa_and_present<arith::MulFOp, arith::DivFOp>(op))
    for (int side : {1, 0}) {
      bool divides = isa<arith::DivFOp>(op);
      Value by = op->getOperand(side), rest = op->getOperand(1 - side);
      if (!by.getDefiningOp<tile::SplatOp>() || (divides && side == 0))
        continue;
      if (double number = constantOf(by).value_or(0); number > 0)
        return scaledScores(scores.with(rest), divides ? factor / number : factor * number);
      return isNarrowProduct(rest) ? scores * factor : Var();
    }
  return isNarrowProduct(scores.ir) || isa_and_present<math::TanhOp>(op) ? scores * factor : Var();
}

} // namespace

std::optional<Softmax> softmaxOf(arith::DivFOp quotient) {
  auto terms = quotient.getLhs().getDefiningOp<math::ExpOp>();
  auto repeated = quotient.getRhs().getDefiningOp<tile::BroadcastOp>();
  if (!terms || !repeated)
    return std::nullopt;
  auto kept = unguarded(repeated.getSource()).getDefiningOp<tile::ReshapeOp>();
  auto sum = kept ? kept.getSource().getDefiningOp<tile::ReduceOp>() : nullptr;
  if (!sum || sum.getKind() != arith::AtomicRMWKind::addf || sum.getSource() != terms)
    return std::nullopt;
  Shape shape(tile::shapeOf(terms.getType()));
  shape[sum.getAxis()] = 1;
  if (tile::shapeOf(kept.getType()) != ArrayRef(shape))
    return std::nullopt;
  return Softmax{terms.getOperand(),
                 repeated.getSource(),
                 int(sum.getAxis()),
                 {terms, sum, kept, repeated.getSource(), repeated}};
}

/// Null unless `quotient` is a softmax of scores.
static Value fromLogarithm(ImplicitLocOpBuilder &builder, arith::DivFOp quotient) {
  using std::numbers::log2e;
  std::optional<Softmax> softmax = softmaxOf(quotient);
  auto shifted = softmax ? softmax->exponent.getDefiningOp<arith::SubFOp>() : nullptr;
  auto shift = shifted ? shifted.getRhs().getDefiningOp<tile::BroadcastOp>() : nullptr;
  if (!shift || shift.getSource().getType() != softmax->total.getType() ||
      !getElementTypeOrSelf(quotient.getType()).isF32())
    return {};
  Var scores = scaledScores({builder, shifted.getLhs()}, log2e);
  if (!scores)
    return {};
  Var logarithm =
      scores.with(shift.getSource()) * log2e + scores.with(softmax->total).map<math::Log2Op>();
  return (scores - logarithm.broadcast(scores.shape())).map<math::Exp2Op>().ir;
}

SmallVector<std::pair<Value, Value>> restateSoftmaxes(Block &block, const DenseSet<Value> &kept) {
  SmallVector<std::pair<Value, Value>> softmaxes;
  for (arith::DivFOp quotient : llvm::to_vector(block.getOps<arith::DivFOp>())) {
    ImplicitLocOpBuilder after(quotient.getLoc(), quotient.getContext());
    after.setInsertionPointAfter(quotient);
    if (Value restated = kept.contains(quotient) ? Value() : fromLogarithm(after, quotient)) {
      quotient.replaceAllUsesWith(restated);
      softmaxes.emplace_back(quotient, restated);
    }
  }
  return softmaxes;
}

} // namespace tilec::gradient
