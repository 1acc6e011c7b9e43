//===- Channels.cpp - Lowers rings, what fills them, and the roles of warps ===//
//
// Each slot of a ring has two `mbarrier`s. `full` counts TMA's bytes and one arrival,
// or one from each of the movers; `empty` counts one from each warp that reads it.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Copies.h"
#include "codegen/lower/Cursors.h"
#include "codegen/lower/Hardware.h"
#include "codegen/lower/KeptRows.h"
#include "codegen/lower/Overlap.h"
#include "codegen/lower/Tma.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

Team moversOf(Thread &thread) {
  return {thread.id - (thread.numWarps + 1) * sm::warpSize, sm::numMovers};
}

/// The next slot of `ring`, once it is empty.
Slot acquire(Thread &thread, Value ring) {
  Slot slot = slotUnder(thread, ring, Filling);
  hardware::await(thread.b, slot.empty, slot.parity ^ 1);
  return slot;
}

/// Signals that this mover's writes are done, and that `wgmma` may read them.
void publish(Builder &b, const Slot &slot) {
  hardware::fenceProxy(b);
  hardware::arrive(b, slot.full);
}

void copyByMovers(Thread &thread, sm::CopyOp copy) {
  Builder &b = thread.b;
  Team movers = moversOf(thread);
  Slot slot = acquire(thread, copy.getTarget());
  if (!copy.getUncut()) {
    if (keepsRows(copy))
      startKeptRows(thread, copy, slot.buffer, [&] { return moversOf(thread); });
    else
      startVectors(thread, copy, slot.buffer, movers);
    return hardware::arriveAfterCopies(b, slot.full);
  }
  Int isUncut = thread.integer(copy.getUncut()), isFirst = movers.member.equals(0);
  b.when(isUncut & isFirst,
         [&] { loadBoxes(thread, copy, [&] { return Destination{slot.buffer, slot.full}; }); });
  b.when(isUncut & (movers.member > 0), [&] { hardware::arrive(b, slot.full); });
  // Few tiles are cut, so they are waited for here, and the consumer needs no fence for any.
  b.when(isUncut ^ b.boolean(true), [&] {
    startVectors(thread, copy, slot.buffer, movers);
    hardware::awaitAllCopies(b);
    publish(b, slot);
  });
}

void lowerCopy(Thread &thread, sm::CopyOp copy) {
  Builder &b = thread.b;
  switch (copy.getEngine()) {
  case sm::Engine::Threads:
    return copyByThreads(thread, copy, thread.integer(copy.getTarget()));
  case sm::Engine::Pipeline:
    return copyByThreads(thread, copy, slotUnder(thread, copy.getTarget(), Filling).buffer);
  case sm::Engine::Movers:
    return copyByMovers(thread, copy);
  case sm::Engine::Tma:
    return loadBoxes(thread, copy, [&] {
      Slot slot = acquire(thread, copy.getTarget());
      b.assign(thread.copiedBytes, b.read(thread.copiedBytes) + copy.getBufferType().bytes());
      return Destination{slot.buffer, slot.full};
    });
  }
}

void lowerTransform(Thread &thread, sm::TransformOp transform) {
  if (roleOf(transform) == Role::Consumer)
    return transformBuffer(thread, transform, thread.integer(transform.getTarget()),
                           {thread.id, thread.numWarps * sm::warpSize});
  Slot slot = acquire(thread, transform.getTarget());
  transformBuffer(thread, transform, slot.buffer, moversOf(thread));
  publish(thread.b, slot);
}

void lowerReceive(Thread &thread, sm::ReceiveOp receive) {
  Slot slot = slotUnder(thread, receive.getChannel(), Receiving);
  if (sm::channelOf(receive).getEngine() != sm::Engine::Pipeline && !receive.getAwaited())
    hardware::await(thread.b, slot.full, slot.parity);
  if (receive.getProxy())
    hardware::fenceProxy(thread.b);
  thread.set(receive, {slot.buffer});
}

void lowerRelease(Thread &thread, sm::ReleaseOp release) {
  Builder &b = thread.b;
  Slot slot = slotUnder(thread, release.getChannel(), Releasing);
  if (release.getProxy()) {
    hardware::fenceProxy(b);
    hardware::syncWarp(b);
  }
  b.when(hardware::elected(b), [&] { hardware::arrive(b, slot.empty); });
}

Int groupOf(Thread &thread) { return thread.warp / sm::warpsPerGroup; }

/// Each warpgroup has a barrier, at which it meets the one before it.
void lowerPingPong(Thread &thread, bool passes) {
  constexpr int firstBarrier = 2, pair = 2 * sm::warpsPerGroup * sm::warpSize;
  Int group = groupOf(thread);
  if (!passes)
    return hardware::syncThreads(thread.b, group + firstBarrier, pair);
  Int isLast = group.equals(thread.numWarps / sm::warpsPerGroup - 1);
  hardware::arriveAtBarrier(thread.b, isLast.select(thread.b.i32(0), group + 1) + firstBarrier,
                            pair);
}

/// After its last copy, it lets the next kernel start. That one's blocks then go to whichever
/// multiprocessors are free first. If some stay empty, the rest are crowded into fewer of the GPU's
/// clusters, which costs a kernel that reads much more than its early start gains.
void lowerProducer(Thread &thread, sm::RolesOp roles) {
  constexpr int64_t fewBytes = 512 * 1024;
  Builder &b = thread.b;
  thread.copiedBytes = b.variable(b.i32(0));
  lowerOverlapped(thread, roles.getProducer().front());
  Int fillsGpu = hardware::numBlocks(b) >= hardware::numMultiprocessors(b);
  hardware::admitNextKernel(b, fillsGpu | b.read(thread.copiedBytes).isIndexInto(fewBytes));
}

void lowerRoles(Thread &thread, sm::RolesOp roles) {
  Builder &b = thread.b;
  int groups = thread.numWarps / sm::warpsPerGroup, blocks = residentBlocksOf(roles);
  int allThreads = (thread.numWarps + producerWarpsOf(kernelOf(roles), blocks)) * sm::warpSize;
  b.when(thread.id.equals(0), [&] {
    for (sm::ChannelOp channel : kernelOf(roles).getOps<sm::ChannelOp>())
      for (uint64_t index = 0; index < channel.getStages() && firstOf(channel) == channel;
           ++index) {
        Slot slot(thread, channel, b.i32(index), {});
        hardware::initSignal(b, slot.full,
                             channel.getEngine() == sm::Engine::Movers ? sm::numMovers : 1);
        hardware::initSignal(b, slot.empty,
                             readerOf(channel) == Role::Movers ? sm::moverWarps : thread.numWarps);
      }
    hardware::fenceProxy(b);
  });
  hardware::syncThreads(b, b.i32(0), allThreads);

  bool rebalances = groups > 1 && blocks == 1;
  bool hasPingPong = holds<sm::PingPongOp>(roles);
  auto produce = [&] {
    if (rebalances)
      hardware::setRegisters(b, sm::producerRegisters(groups), /*increase=*/false);
    b.when(thread.warp.equals(thread.numWarps),
           [&] { b.when(hardware::elected(b), [&] { lowerProducer(thread, roles); }); });
    if (!roles.getMovers().empty())
      b.when(thread.warp > thread.numWarps, [&] {
        lowerOverlapped(thread, roles.getMovers().front());
        hardware::awaitAllCopies(b);
      });
    return Values();
  };
  b.choose(thread.warp >= thread.numWarps, produce, [&] {
    if (rebalances)
      hardware::setRegisters(b, sm::consumerRegisters(groups), /*increase=*/true);
    // The last warpgroup gives the first its first turn, and the first takes the one left over.
    if (hasPingPong)
      b.when(groupOf(thread).equals(groups - 1), [&] { lowerPingPong(thread, /*passes=*/true); });
    lowerOverlapped(thread, roles.getConsumer().front());
    if (hasPingPong)
      b.when(groupOf(thread).equals(0), [&] { lowerPingPong(thread, /*passes=*/false); });
    return Values();
  });
}

} // namespace

bool lowerChannels(Thread &thread, Operation *op) {
  if (auto channel = dyn_cast<sm::ChannelOp>(op)) {
    lowerChannel(thread, channel);
  } else if (auto copy = dyn_cast<sm::CopyOp>(op)) {
    lowerCopy(thread, copy);
  } else if (auto prefetch = dyn_cast<sm::PrefetchOp>(op)) {
    prefetchBoxes(thread, prefetch);
  } else if (auto transform = dyn_cast<sm::TransformOp>(op)) {
    lowerTransform(thread, transform);
  } else if (auto receive = dyn_cast<sm::ReceiveOp>(op)) {
    lowerReceive(thread, receive);
  } else if (auto full = dyn_cast<sm::AwaitFullOp>(op)) {
    Slot slot = slotUnder(thread, full.getChannel(), Receiving, /*moves=*/false);
    hardware::await(thread.b, slot.full, slot.parity);
  } else if (auto release = dyn_cast<sm::ReleaseOp>(op)) {
    lowerRelease(thread, release);
  } else if (auto turn = dyn_cast<sm::PingPongOp>(op)) {
    lowerPingPong(thread, turn.getPasses());
  } else if (isa<sm::CommitCopiesOp>(op)) {
    hardware::commitCopies(thread.b);
  } else if (auto await = dyn_cast<sm::AwaitCopiesOp>(op)) {
    hardware::awaitCopies(thread.b, await.getPending());
  } else if (auto roles = dyn_cast<sm::RolesOp>(op)) {
    lowerRoles(thread, roles);
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
