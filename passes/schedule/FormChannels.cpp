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
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Lifetime.h"
#include "passes/analysis/Scalars.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMCHANNELS
#include "passes/Passes.h.inc"

namespace {

/// Whether another thread, running ahead, would get the same results from `op`.
bool isRepeatable(Operation *op) {
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return false;
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return isConstant(load.getView());
  return op->getNumRegions() || isMemoryEffectFree(op);
}

bool fitsChannel(sm::CopyOp copy) {
  sm::BufferType buffer = copy.getBuffer().getType();
  if (!buffer.getSwizzle() || copy.getShape() != buffer.getShape() || !isConstant(copy.getView()))
    return false;
  Access access(copy);
  if (!sm::targetOf(copy).isHopper()) {
    auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
    return loop && !loop->hasAttr(programLoopName) && access.movesInVectors(buffer.getInner()) &&
           llvm::all_of(sourcesOf(copy.getIndices()), [&](Operation *op) {
             return op != loop && (!loop->isAncestor(op) || isRepeatable(op));
           });
  }
  int numWarps = sm::numWarpsOf(copy);
  if (!access.fitsTma(buffer.getInner()) || numWarps % sm::warpsPerGroup ||
      numWarps > sm::maxGroups * sm::warpsPerGroup)
    return false;
  std::optional<SmallVector<Value>> needed = controlsOf(copy);
  if (!needed)
    return false;
  llvm::append_range(*needed, copy.getIndices());
  return llvm::all_of(sourcesOf(*needed), isRepeatable);
}

struct FormChannels : impl::FormChannelsBase<FormChannels> {
  void runOnOperation() override {
    getOperation().walk([&](sm::CopyOp copy) {
      if (!fitsChannel(copy))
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
