//===- AwaitAhead.cpp - Wait for a loop's next operands under a product ---===//
//
// To look at a signal takes as long as a small product, even if it is full. Where an
// iteration ends with no product in flight, the tensor cores would idle for that. So
// each iteration looks at the next one's signals while its own last product runs:
//
//   for { x = receive; t = wgmma x; wait t; ... }
//     =>  await_full if it runs; for { x = receive awaited; t = wgmma x; await_full unless last;
//     wait t; ... }
//
// Skips: a loop with a ring of under three stages, which would have only one copy in
//        flight, or with an inner loop that receives, whose copies would hold these up; a
//        product of registers, which would spill across the branch.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_AWAITAHEAD
#include "passes/Passes.h.inc"

namespace {

bool hasStagesToSpare(scf::ForOp loop) {
  WalkResult walked = loop.walk([&](sm::ReceiveOp receive) {
    sm::ChannelOp ring = sm::channelOf(receive);
    return WalkResult(success(loopAround(receive) == loop && ring.getStages() > 2 &&
                              ring.getEngine() != sm::Engine::Pipeline));
  });
  return !walked.wasInterrupted();
}

void awaitAhead(scf::ForOp loop) {
  auto products = llvm::to_vector(loop.getOps<sm::WgmmaOp>());
  auto waits = llvm::to_vector(loop.getOps<sm::WaitOp>());
  auto readsRegisters = [](sm::WgmmaOp each) { return isa<TensorType>(each.getLhs().getType()); };
  if (products.empty() || waits.empty() || waits.back().getPending() || !hasStagesToSpare(loop) ||
      llvm::any_of(products, readsRegisters))
    return;
  auto first = llvm::filter_to_vector(loop.getOps<sm::ReceiveOp>(), [&](sm::ReceiveOp receive) {
    return receive->isBeforeInBlock(products.front());
  });
  if (first.empty())
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto awaitIfRuns = [&](Value counter) {
    Value runs = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, counter, loop.getUpperBound());
    OpBuilder inside = scf::IfOp::create(b, runs).getThenBodyBuilder();
    for (sm::ReceiveOp receive : first)
      sm::AwaitFullOp::create(inside, receive.getLoc(), receive.getChannel());
  };
  awaitIfRuns(loop.getLowerBound());
  b.setInsertionPointAfter(products.back());
  if (isa<sm::PingPongOp>(products.back()->getNextNode()))
    b.setInsertionPointAfter(products.back()->getNextNode());
  awaitIfRuns(arith::AddIOp::create(b, loop.getInductionVar(), loop.getStep()));
  for (sm::ReceiveOp receive : first)
    receive.setAwaited(true);
}

struct AwaitAhead : impl::AwaitAheadBase<AwaitAhead> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (!loop->hasAttr(programLoopName))
        awaitAhead(loop);
    });
  }
};

} // namespace
} // namespace tilec
