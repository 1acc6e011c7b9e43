//===- FormChannels.cpp - Feed buffers asynchronously, through rings ------===//
//
//   %b = alloc; copy x[i] into %b; ... use %b
//     =>  fill %ring from x[i]; %b = receive %ring; ... use %b; release %ring
//
// Requires: nothing writes the tensor, and where and whether the window is copied
//           can be worked out ahead, with no tiles. On Hopper, TMA can take it, and
//           the warps are whole groups that leave room for a producer. On sm_80, it
//           moves in vectors, on each iteration of a loop.
// Skips:    any other copy, which the consumers make with ordinary loads.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Lifetime.h"
#include "passes/analysis/Prefetch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMCHANNELS
#include "passes/Passes.h.inc"

namespace {

struct FormChannels : impl::FormChannelsBase<FormChannels> {
  void runOnOperation() override {
    getOperation().walk([&](sm::CopyOp copy) {
      if (obstacleToChannel(copy))
        return;
      auto alloc = copy.getBuffer().getDefiningOp<sm::AllocOp>();
      auto type = sm::ChannelType::get(&getContext(), alloc.getType());
      auto top = OpBuilder::atBlockBegin(&getOperation().front());
      Value channel = sm::ChannelOp::create(top, copy.getLoc(), type, 1, nullptr, nullptr);
      ImplicitLocOpBuilder b(copy.getLoc(), copy);
      sm::FillOp::create(b, channel, copy.getView(), copy.getIndices(), copy.getWindow());
      Value buffer = sm::ReceiveOp::create(b, channel);
      copy.erase();
      alloc.replaceAllUsesWith(buffer);
      alloc.erase();
      b.setInsertionPointAfter(lastUseOf(buffer));
      sm::ReleaseOp::create(b, channel);
    });
  }
};

} // namespace
} // namespace tilec
