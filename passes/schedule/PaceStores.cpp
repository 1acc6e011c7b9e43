//===- PaceStores.cpp - Spread a tile's stores over the next program ------===//
//
// A multiprocessor's stores and its requests for loads share one path to L2. The programs
// of a split sum are short, and each adds a whole tile, which holds the loads up for longer
// than a ring lasts. So each warp starts those stores one by one, in the next program:
//
//   for programs { for { wgmma }; send }  =>  for programs { for { wgmma; trickle }; send paced }
//
// The warpgroups then take no turns, which would use up stages that the copies need.
//
// Skips: a kernel with several sends, which may share their staging; a tile that does not
//        fit its staging; a loop that does not leave its products in flight.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/schedule/Stages.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PACESTORES
#include "passes/Passes.h.inc"

namespace {

/// In iterations. Any longer, and a warp's stores might not end before the loop does.
constexpr int64_t longestPeriod = 4;

/// The first loop of the same program that leaves its products in flight, or null.
scf::ForOp streamingLoopOf(sm::SendOp send) {
  auto programs = send->getParentOfType<scf::ForOp>();
  if (programs && programs->hasAttr(programLoopName))
    for (scf::ForOp loop : programs.getOps<scf::ForOp>())
      if (loop->hasAttr(leadsName))
        return loop;
  return nullptr;
}

struct PaceStores : impl::PaceStoresBase<PaceStores> {
  void runOnOperation() override {
    SmallVector<sm::SendOp> sends;
    getOperation().walk([&](sm::SendOp send) { sends.push_back(send); });
    scf::ForOp loop = sends.size() == 1 && sends[0].getAdds() ? streamingLoopOf(sends[0]) : nullptr;
    if (!loop)
      return;
    sm::SendOp send = sends[0];
    remark(send,
           "each program adds a whole tile to " + nameOf(send.getView()) +
               ", which holds its loads up",
           {"loads and stores share one path to L2",
            "split a sum only if its tiles are too few to fill the GPU", true});
    int64_t slabs = send.getNumSlabs();
    if (slabs > int64_t(send.getStaging().getDefiningOp<sm::StoreStagingOp>().getSlots()))
      return;
    ImplicitLocOpBuilder b(send.getLoc(), loop);
    auto number = [&](int64_t value) {
      return arith::ConstantIntOp::create(b, loop.getStep().getType(), value);
    };
    Value length = arith::SubIOp::create(b, loop.getUpperBound(), loop.getLowerBound());
    Value period = arith::DivUIOp::create(
        b, length, b.createOrFold<arith::MulIOp>(loop.getStep(), number(slabs)));
    period = arith::TruncIOp::create(b, b.getI32Type(),
                                     arith::MinUIOp::create(b, period, number(longestPeriod)));
    b.setInsertionPointAfter(llvm::to_vector(loop.getOps<sm::WgmmaOp>()).back());
    sm::TrickleOp::create(b, send.getStaging(), period);
    send.setPaced(true);
    loop->removeAttr(leadsName);
  }
};

} // namespace
} // namespace tilec
