//===- CountLoops.cpp - Turn a `while` into a `for` -----------------------===//
//
//   while k < K: ...; k += 64   =>   for _ in range(k, K, 64): ...; k += 64
//
// `tile-rewrite-inductions` then works `k` out from the new counter, and the loop's
// copies can run ahead.
//
// Any other loop of products, such as one with a `break`, is run twice if scalars alone
// decide when it ends: first only those, to count its iterations, and then as a `for`.
//
// Skips: a loop without products whose condition is any other, whose step is not a
//        positive constant, or whose counter has under 64 bits and might wrap round;
//        a condition that depends on a tile, or on what the loop reads; a loop
//        with an `assert`, which may be all that ends it.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Slice.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_COUNTLOOPS
#include "passes/Passes.h.inc"

namespace {

/// Says whether it could.
bool adoptCounter(scf::WhileOp loop) {
  hoistScalars(*loop.getBeforeBody(), loop);
  auto test = loop.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || !llvm::hasSingleElement(loop.getBeforeBody()->without_terminator()) ||
      !llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()))
    return false;
  bool isFlipped = test.getPredicate() == arith::CmpIPredicate::sgt;
  auto counter = dyn_cast<BlockArgument>(test->getOperand(isFlipped));
  Value bound = test->getOperand(!isFlipped);
  if ((!isFlipped && test.getPredicate() != arith::CmpIPredicate::slt) || !counter ||
      counter.getOwner() != loop.getBeforeBody() || !counter.getType().isInteger(64) ||
      !loop.isDefinedOutsideOfLoop(bound))
    return false;
  unsigned place = counter.getArgNumber();
  auto next = loop.getYieldOp().getOperand(place).getDefiningOp<arith::AddIOp>();
  APInt step;
  if (!next || next.getLhs() != loop.getAfterArguments()[place] ||
      !matchPattern(next.getRhs(), m_ConstantInt(&step)) || !step.isStrictlyPositive())
    return false;

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value stride = arith::ConstantIntOp::create(b, step.getSExtValue(), 64);
  auto counted = scf::ForOp::create(b, loop.getInits()[place], bound, stride, loop.getInits());
  IRRewriter rewriter(b);
  rewriter.mergeBlocks(loop.getAfterBody(), counted.getBody(), counted.getRegionIterArgs());
  rewriter.replaceOp(loop, counted);
  return true;
}

bool canRehearse(scf::WhileOp loop) {
  Slice control;
  control.addControl(loop.getConditionOp());
  auto follows = [&](tile::LoadOp load) { return WalkResult(failure(control.contains(load))); };
  return control.isRepeatable() && !holds<tile::AssertOp>(loop) &&
         !loop.walk(follows).wasInterrupted();
}

/// Runs the scalars of `loop` before it, and gives the number of its iterations.
Value rehearse(scf::WhileOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Slice control;
  control.addControl(loop.getConditionOp());
  control.copyShell(loop, b);
  auto scalars = cast<scf::WhileOp>(loop->getPrevNode());
  Type type = b.getI64Type();
  SmallVector<Value> inits(scalars.getInits());
  inits.push_back(arith::ConstantIntOp::create(b, type, 0));
  SmallVector<Type> types(scalars.getResultTypes());
  types.push_back(type);
  auto counting = scf::WhileOp::create(b, types, inits);
  for (auto [to, from] : llvm::zip_equal(counting->getRegions(), scalars->getRegions())) {
    to.takeBody(from);
    Value count = to.addArgument(type, loop.getLoc());
    Operation *end = to.front().getTerminator();
    b.setInsertionPoint(end);
    if (isa<scf::YieldOp>(end))
      count = arith::AddIOp::create(b, count, arith::ConstantIntOp::create(b, type, 1));
    end->insertOperands(end->getNumOperands(), count);
  }
  scalars.erase();
  return counting.getResults().back();
}

void repeat(scf::WhileOp loop, Value count) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto passOn = [&](ValueRange carried) {
    IRMapping copies;
    copies.map(loop.getBeforeArguments(), carried);
    for (Operation &op : loop.getBeforeBody()->without_terminator())
      b.clone(op, copies);
    return llvm::map_to_vector(loop.getConditionOp().getArgs(),
                               [&](Value value) { return copies.lookupOrDefault(value); });
  };
  Value zero = arith::ConstantIntOp::create(b, 0, 64), one = arith::ConstantIntOp::create(b, 1, 64);
  auto counted =
      scf::ForOp::create(b, zero, count, one, loop.getInits(), [](auto &, auto, auto, auto) {});
  SmallVector<Value> results = passOn(counted.getResults());
  b.setInsertionPointToStart(counted.getBody());
  IRRewriter rewriter(b);
  rewriter.mergeBlocks(loop.getAfterBody(), counted.getBody(), passOn(counted.getRegionIterArgs()));
  rewriter.replaceOp(loop, results);
}

struct CountLoops : impl::CountLoopsBase<CountLoops> {
  void runOnOperation() override {
    getOperation().walk([](scf::WhileOp loop) {
      if (!adoptCounter(loop) && holds<tile::DotOp>(loop) && canRehearse(loop))
        repeat(loop, rehearse(loop));
    });
  }
};

} // namespace
} // namespace tilec
