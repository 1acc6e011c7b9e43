//===- PingPong.cpp - Have warpgroups take turns at the tensor cores ------===//
//
// Left alone, warpgroups start their products together, and then all compute while
// the tensor cores idle. So each waits for its turn before a batch of products that
// `sm-schedule-loops` has marked, and passes the turn on once it has started them:
//
//   ping_pong; s = q @ k; acc += p @ v; ping_pong passes; wait s; p = f(s)
//
// A loop that leaves its products in flight has no arithmetic, but its epilogue does.
// So the turn covers its last iterations. One warpgroup's epilogue then runs under the
// other's last products, and the other's under the first products of the next program:
//
//   for { if last but one { ping_pong }; acc += a @ b; if last { ping_pong passes } }
//
// Skips: a kernel of one warpgroup; one with no producer, since `sm.roles` gives the
//        first turn; products with an access to memory among them, which might need
//        a barrier while the others wait for the turn.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/schedule/Stages.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PINGPONG
#include "passes/Passes.h.inc"

namespace {

bool needsNoBarrier(Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return isConstant(load.getView());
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

/// How many of its last iterations one warpgroup can run while the others stand still, with stages
/// left over for the copies. 0 if it cannot take turns.
int64_t leadOf(scf::ForOp loop) {
  uint64_t stages = INT_MAX;
  WalkResult walked = loop.getBody()->walk([&](Operation *op) {
    if (auto receive = dyn_cast<sm::ReceiveOp>(op)) {
      sm::ChannelOp ring = sm::channelOf(receive);
      stages = std::min(stages, ring.getEngine() == sm::Engine::Pipeline ? 0 : ring.getStages());
    }
    if (auto product = dyn_cast<sm::WgmmaOp>(op))
      return WalkResult(success(llvm::all_of(product->getOperands(), [](Value operand) {
        return !isa<sm::BufferType>(operand.getType()) || sm::channelOf(operand);
      })));
    return WalkResult(success(isa<sm::WaitOp, scf::IfOp>(op) || needsNoBarrier(op)));
  });
  return walked.wasInterrupted() || stages == INT_MAX ? 0 : stages / 2;
}

void takeTurns(scf::ForOp loop) {
  using enum arith::CmpIPredicate;
  int64_t lead = leadOf(loop);
  if (lead == 0 || !getConstantIntValue(loop.getStep()))
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value first = loop.getLowerBound();
  auto stepsOf = [&](int64_t count, int64_t more) -> Value {
    return arith::ConstantIntOp::create(b, first.getType(),
                                        count * *getConstantIntValue(loop.getStep()) + more);
  };
  Value end = arith::SubIOp::create(b, loop.getUpperBound(), stepsOf(0, 1));
  Value last = arith::SubIOp::create(
      b, end, arith::RemUIOp::create(b, arith::SubIOp::create(b, end, first), loop.getStep()));
  Value takes = arith::SubIOp::create(b, last, stepsOf(lead - 1, 0));
  // A loop that is too short never reaches either.
  Value passes =
      arith::SelectOp::create(b, arith::CmpIOp::create(b, sge, takes, first), last, takes);
  auto turnAt = [&](Value counter, bool isPassing) {
    Value isThere = arith::CmpIOp::create(b, eq, loop.getInductionVar(), counter);
    OpBuilder inside = scf::IfOp::create(b, isThere).getThenBodyBuilder();
    sm::PingPongOp::create(inside, loop.getLoc(), isPassing);
  };
  b.setInsertionPointToStart(loop.getBody());
  turnAt(takes, false);
  // Between the loop and its last wait, this would make ptxas serialise the products.
  b.setInsertionPoint(loop.getBody()->getTerminator());
  turnAt(passes, true);
}

struct PingPong : impl::PingPongBase<PingPong> {
  void runOnOperation() override {
    bool hasSeveral = sm::numWarpsOf(getOperation()) > sm::warpsPerGroup;
    bool hasProducer = false;
    getOperation().walk([&](Operation *op) { hasProducer |= roleOf(op) != Role::Consumer; });
    getOperation().walk([&](Operation *op) {
      if (op->removeAttr(leadsName) && hasSeveral && hasProducer)
        TypeSwitch<Operation *>(op).Case<sm::WgmmaOp, scf::ForOp>(
            [](auto each) { takeTurns(each); });
    });
  }
};

} // namespace
} // namespace tilec
