//===- SpecializeWarps.cpp - Give the copies to a producer warpgroup ------===//
//
// The producer is the kernel cut down to its copies by TMA, the loops and branches
// around them, and the scalars that those need. The movers are the like, for copies
// by `cp.async` and for conversions. The consumer is all the rest. Each role fills in
// the order in which the consumer receives, so however few stages a ring has, none
// can wait for another for ever.
//
// Requires: what `sm-form-channels` checked, that those scalars can be repeated.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Slice.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "passes/Passes.h.inc"

namespace {

struct SpecializeWarps : impl::SpecializeWarpsBase<SpecializeWarps> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Slice producer, movers;
    SmallVector<Operation *> given;
    bool hasMovers = false;
    kernel.walk([&](Operation *op) {
      Role role = roleOf(op);
      if (role == Role::Consumer)
        return;
      given.push_back(op);
      hasMovers |= role == Role::Movers;
      (role == Role::Movers ? movers : producer).add(op);
    });
    if (given.empty())
      return;
    if (!producer.isRepeatable() || !movers.isRepeatable()) {
      kernel.emitOpError("has a copy that cannot run ahead");
      return signalPassFailure();
    }

    Block &body = kernel.front();
    OpBuilder b(body.getTerminator());
    auto roles = sm::RolesOp::create(b, kernel.getLoc());
    Block &consumer = roles.getConsumer().emplaceBlock();
    for (Operation &op : llvm::make_early_inc_range(body.without_terminator()))
      if (!isa<sm::ChannelOp, sm::StoreStagingOp, sm::RolesOp>(op))
        op.moveBefore(&consumer, consumer.end());
    hoistScalars(consumer, roles);
    producer.copy(consumer, OpBuilder::atBlockEnd(&roles.getProducer().emplaceBlock()));
    if (hasMovers)
      movers.copy(consumer, OpBuilder::atBlockEnd(&roles.getMovers().emplaceBlock()));

    for (Operation *op : llvm::reverse(given))
      op->erase();
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, kernel->getRegions());
  }
};

} // namespace
} // namespace tilec
