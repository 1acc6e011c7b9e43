//===- RewriteInductions.cpp - Work counters out from the loop's ----------===//
//
// An integer that a loop carries, and that grows by the same amount in each
// iteration, becomes a formula of the loop's own counter:
//
//   for k in range(0, K, 64): use(at); at += 128   =>   for k in ...: use(first + 2 * k)
//
// Its range and alignment are then known, and a producer can work it out ahead.
//
// Skips: an amount that varies, from one iteration or element to the next; a loop
//        whose step is neither a constant nor that amount.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Scalars.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_REWRITEINDUCTIONS
#include "passes/Passes.h.inc"

namespace {

/// The scalar that fills `value`, made before `loop`; or null.
Value invariantScalarOf(ImplicitLocOpBuilder &b, Value value, scf::ForOp loop) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return arith::ConstantOp::create(b, b.getIntegerAttr(getElementTypeOrSelf(value), constant));
  if (auto splat = value.getDefiningOp<tile::SplatOp>())
    value = splat.getSource();
  return !isa<TensorType>(value.getType()) && hoistScalar(value, loop) ? value : Value();
}

/// How much more `next` is than `carried`, or null.
Value growthOf(ImplicitLocOpBuilder &b, Value next, Value carried, scf::ForOp loop) {
  if (next == carried)
    return arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(next)));
  Operation *op = next.getDefiningOp();
  bool adds = isa_and_present<arith::AddIOp>(op);
  if (!adds && !isa_and_present<arith::SubIOp>(op))
    return {};
  for (int side = 1; side >= !adds; --side)
    if (Value amount = invariantScalarOf(b, op->getOperand(side), loop)) {
      Value before = growthOf(b, op->getOperand(1 - side), carried, loop);
      return !before ? Value()
             : adds  ? b.createOrFold<arith::AddIOp>(before, amount)
                     : b.createOrFold<arith::SubIOp>(before, amount);
    }
  return {};
}

void rewrite(scf::ForOp loop, BlockArgument carried) {
  Type element = getElementTypeOrSelf(carried);
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  OpOperand &next = *loop.getTiedLoopYieldedValue(carried);
  Value growth = element.isInteger() ? growthOf(b, next.get(), carried, loop) : Value();
  Value step = loop.getStep(), first = loop.getTiedLoopInit(carried)->get();
  if (!growth || (growth != step && !matchPattern(step, m_Constant())))
    return;
  // What it is once the counter has moved by `distance`, a multiple of the step.
  auto after = [&](Value distance) {
    Value amount = growth == step ? Value() : growth;
    if (APInt each, stride; amount && matchPattern(growth, m_ConstantInt(&each)) &&
                            matchPattern(step, m_ConstantInt(&stride)) &&
                            each.sext(64).srem(stride).isZero())
      amount = arith::ConstantIntOp::create(b, element, each.sext(64).sdiv(stride).getSExtValue());
    else if (amount)
      distance = b.createOrFold<arith::DivUIOp>(distance, step);
    if (distance.getType() != element)
      distance = arith::TruncIOp::create(b, element, distance);
    distance = amount ? b.createOrFold<arith::MulIOp>(distance, amount) : distance;
    if (isa<TensorType>(carried.getType()))
      distance = tile::SplatOp::create(b, carried.getType(), distance);
    return b.createOrFold<arith::AddIOp>(first, distance);
  };
  Value low = loop.getLowerBound();
  if (Value result = loop.getTiedLoopResult(carried); !result.use_empty()) {
    Value span = b.createOrFold<arith::SubIOp>(
        b.createOrFold<arith::MaxSIOp>(loop.getUpperBound(), low), low);
    result.replaceAllUsesWith(
        after(b.createOrFold<arith::MulIOp>(b.createOrFold<arith::CeilDivUIOp>(span, step), step)));
  }
  b.setInsertionPointToStart(loop.getBody());
  carried.replaceAllUsesWith(after(b.createOrFold<arith::SubIOp>(loop.getInductionVar(), low)));
  next.set(carried);
}

struct RewriteInductions : impl::RewriteInductionsBase<RewriteInductions> {
  void runOnOperation() override {
    // Inner loops come first, so that all of one counts as a step of the loop around it.
    getOperation().walk([](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        rewrite(loop, carried);
    });
  }
};

} // namespace
} // namespace tilec
