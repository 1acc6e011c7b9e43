//===- CountLoops.cpp - Turn a `while` that only counts into a `for` ------===//
//
//   while k < K: ...; k += 64   =>   for _ in range(k, K, 64): ...; k += 64
//
// `tile-rewrite-inductions` then works `k` out from the new counter, and the loop's
// copies can run ahead.
//
// Skips: any other condition; a step that is not a positive constant; a counter
//        of fewer than 64 bits, which might wrap round.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_COUNTLOOPS
#include "passes/Passes.h.inc"

namespace {

void count(scf::WhileOp loop) {
  hoistScalars(*loop.getBeforeBody(), loop);
  auto test = loop.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || !llvm::hasSingleElement(loop.getBeforeBody()->without_terminator()) ||
      !llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()))
    return;
  bool isFlipped = test.getPredicate() == arith::CmpIPredicate::sgt;
  auto counter = dyn_cast<BlockArgument>(test->getOperand(isFlipped));
  Value bound = test->getOperand(!isFlipped);
  if ((!isFlipped && test.getPredicate() != arith::CmpIPredicate::slt) || !counter ||
      counter.getOwner() != loop.getBeforeBody() || !counter.getType().isInteger(64) ||
      !loop.isDefinedOutsideOfLoop(bound))
    return;
  unsigned place = counter.getArgNumber();
  auto next = loop.getYieldOp().getOperand(place).getDefiningOp<arith::AddIOp>();
  APInt step;
  if (!next || next.getLhs() != loop.getAfterArguments()[place] ||
      !matchPattern(next.getRhs(), m_ConstantInt(&step)) || !step.isStrictlyPositive())
    return;

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value stride = arith::ConstantIntOp::create(b, step.getSExtValue(), 64);
  auto counted = scf::ForOp::create(b, loop.getInits()[place], bound, stride, loop.getInits());
  IRRewriter rewriter(b);
  rewriter.mergeBlocks(loop.getAfterBody(), counted.getBody(), counted.getRegionIterArgs());
  rewriter.replaceOp(loop, counted);
}

struct CountLoops : impl::CountLoopsBase<CountLoops> {
  void runOnOperation() override { getOperation().walk(count); }
};

} // namespace
} // namespace tilec
