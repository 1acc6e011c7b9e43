//===- DeferSums.cpp - Keep a running sum in parts, one in each thread ----===//
//
// Threads need each other's parts of a sum only when it is looked at. If a loop only
// adds to it, they meet once afterwards, and the loop has no shuffles or barriers for it:
//
//   t = 0; for { t = t * f + sum(x) }; use t
//     =>  p = 0; for { p = p * f + partial_reduce(x) }; use sum(p)
//
// Skips:    everything under --precise; a sum that does not start at zero; one that may be
//           scaled up or added to itself, since parts that cancel would then grow.
// Numerics: the sum is reordered.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"
#include "passes/map/Partials.h"

#include "mlir/IR/Matchers.h"

#include <cfloat>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DEFERSUMS
#include "passes/Passes.h.inc"

namespace {

/// The number that fills `value`, or NaN.
double numberIn(Value value) {
  FloatAttr constant = dyn_cast_or_null<FloatAttr>(splatConstantOf(value));
  matchPattern(value, m_Constant(&constant));
  return constant ? constant.getValueAsDouble() : NAN;
}

/// Whether `high` cannot be less than `low`, as a running maximum is not.
bool isAtLeast(Value high, Value low) {
  if (auto larger = high.getDefiningOp<arith::MaximumFOp>(); larger && high != low)
    return isAtLeast(larger.getLhs(), low) || isAtLeast(larger.getRhs(), low);
  if (auto sum = high.getDefiningOp<arith::AddFOp>(); sum && numberIn(sum.getRhs()) >= 0)
    return isAtLeast(sum.getLhs(), low);
  auto select = high.getDefiningOp<arith::SelectOp>();
  auto test = select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test || high == low || !isAtLeast(select.getFalseValue(), low))
    return high == low;
  if (test.getPredicate() == arith::CmpFPredicate::OEQ)
    return numberIn(test.getRhs()) == -INFINITY && isAtLeast(test.getLhs(), low);
  Value chosen = select.getTrueValue();
  if (auto finite = chosen.getDefiningOp<arith::MinimumFOp>();
      finite && numberIn(finite.getRhs()) >= FLT_MAX)
    chosen = finite.getLhs();
  return test.getPredicate() == arith::CmpFPredicate::OGT && chosen == test.getLhs() &&
         isAtLeast(test.getRhs(), low);
}

bool isAtMostOne(Value factor) {
  Operation *op = factor.getDefiningOp();
  if (!isa_and_present<math::ExpOp, math::Exp2Op>(op))
    return std::abs(numberIn(factor)) <= 1;
  auto exponent = op->getOperand(0).getDefiningOp<arith::SubFOp>();
  return exponent && isAtLeast(exponent.getRhs(), exponent.getLhs());
}

/// A value that a loop carries, at each step of its way round.
class RunningSum {
public:
  RunningSum(scf::ForOp loop, BlockArgument carried) : loop(loop), carried(carried) {}

  bool canBeDeferred() {
    Value start = loop.getTiedLoopInit(carried)->get();
    steps.insert(carried);
    if (numberIn(start) != 0 || !trace(loop.getTiedLoopYieldedValue(carried)->get()) ||
        terms.empty())
      return false;
    auto goesOnOnce = [&](Value step) {
      for (OpOperand &use : step.getUses())
        for (OpOperand &other : step.getUses())
          if (!traced.contains(&use) ||
              (&use != &other && !insideMutuallyExclusiveRegions(use.getOwner(), other.getOwner())))
            return false;
      return true;
    };
    traced.insert(loop.getTiedLoopYieldedValue(carried));
    parts = threadPartsOf(terms[0].getSource(), terms[0].getAxis());
    return parts.getDimSize(terms[0].getAxis()) > 1 && llvm::all_of(steps, goesOnOnce) &&
           llvm::all_of(terms, [&](tile::ReduceOp term) {
             return term.getAxis() == terms[0].getAxis() &&
                    threadPartsOf(term.getSource(), term.getAxis()) == parts;
           });
  }

  void defer() {
    ImplicitLocOpBuilder b(terms[0].getLoc(), loop);
    int axis = terms[0].getAxis();
    OpOperand *start = loop.getTiedLoopInit(carried);
    start->set(spread(b, start->get(), axis));
    for (OpOperand *factor : factors) {
      b.setInsertionPoint(factor->getOwner());
      factor->set(spread(b, factor->get(), axis));
    }
    for (Value step : steps)
      step.setType(parts);
    for (tile::ReduceOp term : terms) {
      b.setInsertionPoint(term);
      term.replaceAllUsesWith(
          sm::PartialReduceOp::create(b, parts, term.getKind(), term.getSource(), axis)
              .getResult());
      term.erase();
    }
    Value result = loop.getTiedLoopResult(carried);
    b.setInsertionPointAfter(loop);
    auto total =
        tile::ReduceOp::create(b, result.getType(), arith::AtomicRMWKind::addf, result, axis);
    result.replaceAllUsesExcept(total, total);
    result.setType(parts);
  }

private:
  /// `value` for each of the parts.
  Value spread(ImplicitLocOpBuilder &b, Value value, int axis) const {
    if (!isa<TensorType>(value.getType()))
      return tile::SplatOp::create(b, parts, value);
    SmallVector<int64_t> shape(parts.getShape());
    shape[axis] = 1;
    sm::Layout layout =
        sm::layoutOf(parts).mapAxes([&](int other) { return other == axis ? -1 : other; });
    return tile::BroadcastOp::create(
        b, parts, tile::ReshapeOp::create(b, sm::withLayout(parts.clone(shape), layout), value));
  }

  bool trace(OpOperand &use) {
    traced.insert(&use);
    return trace(use.get());
  }

  /// Whether `value` is made only by scaling and adding the sum so far and new terms.
  bool trace(Value value) {
    Operation *op = value.getDefiningOp();
    if (!steps.insert(value))
      return true;
    if (!op || !loop->isProperAncestor(op))
      return false;
    if (auto term = dyn_cast<tile::ReduceOp>(op)) {
      terms.push_back(term);
      return term.getKind() == arith::AtomicRMWKind::addf;
    }
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned place = cast<OpResult>(value).getResultNumber();
      return trace(branch.thenYield()->getOpOperand(place)) &&
             trace(branch.elseYield()->getOpOperand(place));
    }
    MutableArrayRef<OpOperand> operands = op->getOpOperands();
    if (isa<arith::AddFOp, arith::SubFOp>(op))
      return trace(operands[0]) && trace(operands[1]);
    if (!isa<arith::MulFOp, math::FmaOp>(op))
      return false;
    int side = isAtMostOne(operands[1].get());
    factors.push_back(&operands[side]);
    return isAtMostOne(operands[side].get()) && trace(operands[1 - side]) &&
           (operands.size() == 2 || trace(operands[2]));
  }

  scf::ForOp loop;
  BlockArgument carried;
  SetVector<Value> steps;
  DenseSet<OpOperand *> traced;
  SmallVector<tile::ReduceOp> terms;
  SmallVector<OpOperand *> factors;
  RankedTensorType parts;
};

struct DeferSums : impl::DeferSumsBase<DeferSums> {
  void runOnOperation() override {
    if (isPrecise(getOperation()))
      return;
    getOperation().walk([](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        if (RunningSum sum(loop, carried);
            isa<Float32Type, Float64Type>(getElementTypeOrSelf(carried)) && sum.canBeDeferred())
          sum.defer();
    });
  }
};

} // namespace
} // namespace tilec
