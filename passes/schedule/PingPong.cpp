//===- PingPong.cpp - Have warpgroups take turns at the tensor cores ------===//
//
// Left alone, warpgroups start their products together, and then all compute while
// the tensor cores idle. So each waits for its turn before a batch of products that
// `sm-schedule-loops` has marked, and passes the turn on once it has started them:
//
//   ping_pong; s = q @ k; acc += p @ v; ping_pong passes; wait s; p = f(s)
//
// Skips: a kernel of one warpgroup; a batch with an access to memory among its
//        products, which might need a barrier while the others wait for the turn.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Roles.h"
#include "passes/schedule/Stages.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PINGPONG
#include "passes/Passes.h.inc"

namespace {

bool needsNoBarrier(Operation *op) {
  return isa<sm::WgmmaOp, sm::ReceiveOp, sm::ReleaseOp>(op) || roleOf(op) != Role::Consumer ||
         isMemoryEffectFree(op);
}

void takeTurns(sm::WgmmaOp first) {
  Operation *last = first;
  bool isClear = true;
  for (Operation *op = first; op && !isa<sm::WaitOp>(op); op = op->getNextNode()) {
    if (isa<sm::WgmmaOp>(op) && !isClear)
      return;
    last = isa<sm::WgmmaOp>(op) ? op : last;
    isClear &= needsNoBarrier(op);
  }
  ImplicitLocOpBuilder b(first->getParentOp()->getLoc(), first);
  sm::PingPongOp::create(b, /*passes=*/false);
  b.setInsertionPointAfter(last);
  sm::PingPongOp::create(b, /*passes=*/true);
}

struct PingPong : impl::PingPongBase<PingPong> {
  void runOnOperation() override {
    getOperation().walk([](sm::WgmmaOp product) {
      if (product->removeAttr(leadsName) && sm::numWarpsOf(product) > sm::warpsPerGroup)
        takeTurns(product);
    });
  }
};

} // namespace
} // namespace tilec
