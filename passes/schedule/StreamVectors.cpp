//===- StreamVectors.cpp - Feed a loop's row vectors through rings too ----===//
//
// A vector with an element for each column of an accumulator takes many of each
// thread's registers. Loaded early it crowds the accumulators out, and loaded late
// it keeps the tensor cores waiting. So the producer fetches it, like the operands,
// and it is read where it is first needed:
//
//   for { fill %a; %v = load x[i]; ... use %v }
//     =>  for { fill %a; fill %ring from x[i]; %b = receive %ring; ... use (read %b); release }
//
// In a loop that has no ring, the threads copy it to a buffer, as they do the operands.
//
// Requires: a loop with `wgmma`. For a ring, a window that is one TMA box, of a
//           tensor that nothing writes, at a place that is known ahead.
// Skips:    masks, and a vector of which a thread holds only a few elements.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_STREAMVECTORS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t fewestRegisters = 8;

/// What `load` gives, after any shuffles that were only for a direct load's sake.
Value resultOf(tile::LoadOp load) {
  auto convert = load->hasOneUse() ? dyn_cast<sm::ConvertOp>(*load->user_begin()) : nullptr;
  return convert ? convert.getResult() : load.getResult();
}

bool isWideVector(tile::LoadOp load) {
  Access access(load);
  return access.shape.size() == 1 && access.isWindow() && !load.getMask() && !load.getOther() &&
         access.shape[0] <= sm::maxBoxExtent &&
         sm::layoutOf(resultOf(load).getType()).numRegisters() >= fewestRegisters;
}

bool fitsRing(tile::LoadOp load, sm::FillOp neighbour) {
  Access access(load);
  if (!isConstant(access.view) || !access.movesInVectors(0) ||
      access.indices.size() > sm::maxBoxAxes ||
      access.shape[0] * sm::bytesOf(access.element) % sm::lineBytes)
    return false;
  SetVector<Operation *> repeated = sourcesOf(neighbour.getIndices());
  return llvm::all_of(sourcesOf(access.indices), [&](Operation *op) {
    return repeated.contains(op) ||
           (!op->getNumRegions() && isMemoryEffectFree(op) &&
            llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>));
  });
}

/// Moves `op` down to its first use, with the reshapes and broadcasts that follow from it.
void sink(Operation *op) {
  Operation *first = op->getBlock()->getTerminator();
  for (Operation *user : op->getUsers()) {
    if (user->getBlock() == op->getBlock() && sourceAxesOf(user))
      sink(user);
    user = op->getBlock()->findAncestorOpInBlock(*user);
    first = user->isBeforeInBlock(first) ? user : first;
  }
  op->moveBefore(first);
}

void readInstead(tile::LoadOp load, Value buffer) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  Value result = resultOf(load);
  auto read = sm::ReadOp::create(b, result.getType(), buffer);
  result.replaceAllUsesWith(read);
  if (result != load.getResult())
    result.getDefiningOp()->erase();
  load.erase();
  sink(read);
}

void stage(tile::LoadOp load) {
  Access access(load);
  ImplicitLocOpBuilder b(load.getLoc(), load);
  Value buffer =
      sm::AllocOp::create(b, sm::BufferType::plain(access.shape, access.element), IntegerAttr());
  sm::CopyOp::create(b, access.view, access.indices, buffer, access.window, access.shape);
  readInstead(load, buffer);
}

void stream(tile::LoadOp load) {
  Access access(load);
  auto b = ImplicitLocOpBuilder::atBlockBegin(load.getLoc(), &kernelOf(load).front());
  auto type =
      sm::ChannelType::get(b.getContext(), sm::BufferType::plain(access.shape, access.element));
  Value channel = sm::ChannelOp::create(b, type, 1, nullptr, nullptr);
  b.setInsertionPoint(load);
  sm::FillOp::create(b, channel, access.view, access.indices, access.window);
  Value buffer = sm::ReceiveOp::create(b, channel);
  // A release waits for the reads, so right after them it would have them all in registers at once.
  b.setInsertionPoint(load->getBlock()->getTerminator());
  sm::ReleaseOp::create(b, channel);
  readInstead(load, buffer);
}

struct StreamVectors : impl::StreamVectorsBase<StreamVectors> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      auto fills = loop.getOps<sm::FillOp>();
      if (loop.getOps<sm::WgmmaOp>().empty() || loop->hasAttr(programLoopName))
        return;
      for (tile::LoadOp load : llvm::filter_to_vector(loop.getOps<tile::LoadOp>(), isWideVector))
        if (fills.empty())
          stage(load);
        else if (fitsRing(load, *fills.begin()))
          stream(load);
    });
  }
};

} // namespace
} // namespace tilec
