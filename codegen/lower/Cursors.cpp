//===- Cursors.cpp - Where a thread stands in a ring ----------------------===//
//
// A thread keeps its own cursors into each ring: for the next fill, receive and release.
// One that a single op moves only counts the runs of that op's block. So all such cursors
// of a block, in rings of one length, are one. That saves instructions, and the uniform
// registers that descriptors need.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Cursors.h"

#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec::codegen {

Slot::Slot(Thread &thread, sm::ChannelOp channel, Int index, Int parity)
    : buffer(thread.sharedBase + *channel.getOffset() +
             index * channel.getType().getBuffer().bytes()),
      full(thread.sharedBase + *channel.getSignals() + index * 16), empty(full + 8),
      parity(parity) {}

static SmallVector<sm::ChannelOp> ringOf(sm::ChannelOp channel) {
  return llvm::filter_to_vector(
      kernelOf(channel).getOps<sm::ChannelOp>(),
      [&](sm::ChannelOp other) { return other.getSignals() == channel.getSignals(); });
}

sm::ChannelOp firstOf(sm::ChannelOp channel) { return ringOf(channel)[0]; }

/// The block of the only op that uses this cursor, or null.
static Block *homeOf(sm::ChannelOp channel, int cursor) {
  SmallVector<Operation *> users;
  for (sm::ChannelOp each : ringOf(channel))
    llvm::copy_if(each->getUsers(), std::back_inserter(users), [&](Operation *user) {
      return cursor == (isa<sm::ReleaseOp>(user)                    ? Releasing
                        : isa<sm::ReceiveOp, sm::AwaitFullOp>(user) ? Receiving
                                                                    : Filling);
    });
  return users.size() == 1 ? users[0]->getBlock() : nullptr;
}

void lowerChannel(Thread &thread, sm::ChannelOp channel) {
  if (firstOf(channel) != channel)
    return thread.set(channel, thread.get(firstOf(channel)));
  Builder &b = thread.b;
  Values variables;
  for (int cursor : llvm::seq<int>(NumCursors)) {
    Block *home = homeOf(channel, cursor);
    Values own, &cursors = home ? thread.sharedCursors[{home, channel.getStages()}] : own;
    while (cursors.size() < 2)
      cursors.push_back(b.variable(b.i32(0)));
    if (home)
      thread.cursorsInBlock.try_emplace(cursors[0]);
    variables.append(cursors);
  }
  thread.set(channel, variables);
}

Slot slotUnder(Thread &thread, Value ring, Cursor cursor, bool moves) {
  Builder &b = thread.b;
  auto channel = ring.getDefiningOp<sm::ChannelOp>();
  Values variables = thread.get(ring);
  Value indexAt = variables[2 * cursor], parityAt = variables[2 * cursor + 1];
  auto shared = thread.cursorsInBlock.find(indexAt);
  if (shared != thread.cursorsInBlock.end() && !shared->second.empty())
    return {thread, channel, shared->second[0], shared->second[1]};
  Int index = b.read(indexAt), parity = b.read(parityAt);
  if (shared != thread.cursorsInBlock.end())
    shared->second = {index, parity};
  if (moves) {
    Int wraps = index.equals(channel.getStages() - 1);
    b.assign(indexAt, wraps.select(b.i32(0), index + 1));
    b.assign(parityAt, parity ^ wraps.zeroExtended(32));
  }
  return {thread, channel, index, parity};
}

} // namespace tilec::codegen
