//===- ChannelOps.cpp - Who fills a channel, and what a role may hold -----===//
#include "dialects/sm/SmDialect.h"

using namespace mlir;

namespace tilec::sm {

BufferType bufferIn(Type place) {
  auto channel = dyn_cast<ChannelType>(place);
  return channel ? channel.getBuffer() : cast<BufferType>(place);
}

ChannelOp channelOf(Value buffer) {
  auto receive = buffer.getDefiningOp<ReceiveOp>();
  return receive ? receive.getChannel().getDefiningOp<ChannelOp>() : nullptr;
}

Operation *ChannelOp::getFiller() {
  auto users = getResult().getUsers();
  auto found = llvm::find_if(users, llvm::IsaPred<CopyOp, TransformOp>);
  return found == users.end() ? nullptr : *found;
}

Engine ChannelOp::getEngine() {
  auto copy = dyn_cast_if_present<CopyOp>(getFiller());
  return copy ? copy.getEngine() : Engine::Movers;
}

LogicalResult ChannelOp::verify() {
  if (!getStages())
    return emitOpError("needs at least one stage");
  for (Operation *user : getResult().getUsers())
    if (auto copy = dyn_cast<CopyOp>(user); copy && copy.getEngine() != getEngine())
      return emitOpError("is filled by two engines");
  return success();
}

LogicalResult RolesOp::verifyRegions() {
  auto holdsTile = [](Operation *op) {
    return WalkResult(failure(llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)));
  };
  if (getProducer().walk(holdsTile).wasInterrupted() ||
      getMovers().walk(holdsTile).wasInterrupted())
    return emitOpError("holds a tile outside its consumer");
  return success();
}

} // namespace tilec::sm
