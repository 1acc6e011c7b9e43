//===- Cursors.h - Where a thread stands in a ring ------------------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

enum Cursor { Filling, Receiving, Releasing, NumCursors };

/// The addresses of a buffer and its two `mbarrier`s, and the parity of this lap.
struct Slot {
  Slot(Thread &thread, sm::ChannelOp channel, Int index, Int parity);
  Int buffer, full, empty, parity;
};

/// The first of the channels that have the place of `channel`, and so are one ring with it.
sm::ChannelOp firstOf(sm::ChannelOp channel);

/// A channel's registers are the addresses of its cursors: an index and a parity each.
void lowerChannel(Thread &thread, sm::ChannelOp channel);

/// The slot under a cursor, which then `moves` on.
Slot slotUnder(Thread &thread, mlir::Value ring, Cursor cursor, bool moves = true);

} // namespace tilec::codegen
