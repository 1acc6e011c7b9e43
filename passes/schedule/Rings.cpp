//===- Rings.cpp - Putting a buffer in a ring, and taking it out again ----===//
#include "passes/schedule/Rings.h"

#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Lifetime.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilec {

void formRing(OpOperand &target, Operation *last) {
  Operation *filler = target.getOwner();
  auto alloc = target.get().getDefiningOp<sm::AllocOp>();
  auto b = ImplicitLocOpBuilder::atBlockBegin(filler->getLoc(), &kernelOf(filler).front());
  auto type = sm::ChannelType::get(b.getContext(), alloc.getType());
  Value channel = sm::ChannelOp::create(b, type, 1, nullptr, nullptr);
  target.set(channel);
  b.setInsertionPointAfter(filler);
  Value buffer = sm::ReceiveOp::create(b, channel);
  alloc.replaceAllUsesWith(buffer);
  alloc.erase();
  b.setInsertionPointAfter(last ? last : lastUseOf(buffer));
  sm::ReleaseOp::create(b, channel);
}

void dissolve(sm::ChannelOp ring) {
  Operation *filler = ring.getFiller();
  auto receive = cast<sm::ReceiveOp>(filler->getNextNode());
  ImplicitLocOpBuilder b(filler->getLoc(), filler);
  Value buffer = sm::AllocOp::create(b, receive.getType(), IntegerAttr());
  filler->replaceUsesOfWith(ring, buffer);
  if (auto copy = dyn_cast<sm::CopyOp>(filler))
    copy.setEngine(sm::Engine::Threads);
  receive.replaceAllUsesWith(buffer);
  for (Operation *user : llvm::to_vector(ring->getUsers()))
    user->erase();
  ring.erase();
}

static void storeDirectly(ImplicitLocOpBuilder &b, sm::SendOp send) {
  using enum arith::AtomicRMWKind;
  RankedTensorType type = send.getValue().getType();
  if (send.getAdds())
    tile::AtomicOp::create(b, type, type.getElementType().isFloat() ? addf : addi, send.getValue(),
                           send.getView(), send.getIndices(), Value(), Value(), /*acquire=*/false,
                           /*release=*/false, send.getWindowAttr());
  else
    tile::StoreOp::create(b, send.getValue(), send.getView(), send.getIndices(), Value(),
                          send.getWindowAttr());
}

void dissolve(sm::StoreStagingOp staging) {
  for (Operation *send : llvm::to_vector(staging->getUsers())) {
    ImplicitLocOpBuilder b(send->getLoc(), send);
    storeDirectly(b, cast<sm::SendOp>(send));
    send->erase();
  }
  staging.erase();
}

int loopDepthOf(sm::ChannelOp ring) {
  int depth = 0;
  for (Operation *op = ring.getFiller(); (op = op->getParentOfType<LoopLikeOpInterface>());)
    ++depth;
  return depth;
}

void remarkLate(Operation *read, const Cause &cause) {
  if (isa<sm::CopyOp, tile::LoadOp>(read) && loopAround(read))
    remark(read,
           nameOf(Access(read).view) + " is not fetched ahead of the product that waits for it",
           cause);
}

} // namespace tilec
