//===- Channels.cpp - Lowers rings, store staging and the roles of warps --===//
//
// Each slot of a ring has two `mbarrier`s. `full` counts one arrival and TMA's
// bytes; `empty` counts one arrival from each consumer warp. A thread keeps its
// own cursors into the ring: for the next fill, receive and release.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/GlobalAccess.h"
#include "codegen/lower/Hardware.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

enum Cursor { Filling, Receiving, Releasing, NumCursors };

struct Slot {
  Slot(Thread &thread, sm::ChannelOp channel, Int index, Int parity)
      : buffer(thread.sharedBase + *channel.getOffset() +
               index * channel.getType().getBuffer().bytes()),
        full(thread.sharedBase + *channel.getSignals() + index * 16), empty(full + 8),
        parity(parity) {}
  Int buffer, full, empty, parity;
};

/// A channel's registers are the addresses of its cursors: an index and a parity each.
void lowerChannel(Thread &thread, sm::ChannelOp channel) {
  Builder &b = thread.b;
  Values variables;
  for (int i = 0; i < 2 * NumCursors; ++i) {
    variables.push_back(b.variable(b.getI32Type()));
    LLVM::StoreOp::create(b, b.i32(0), variables.back());
  }
  thread.set(channel, variables);
}

/// The slot under a cursor, which moves on.
Slot advance(Thread &thread, Value ring, Cursor cursor) {
  Builder &b = thread.b;
  auto channel = ring.getDefiningOp<sm::ChannelOp>();
  Values variables = thread.get(ring);
  Value indexAt = variables[2 * cursor], parityAt = variables[2 * cursor + 1];
  Int index = b.wrap(LLVM::LoadOp::create(b, b.getI32Type(), indexAt));
  Int parity = b.wrap(LLVM::LoadOp::create(b, b.getI32Type(), parityAt));
  Int wraps = index.equals(channel.getStages() - 1);
  LLVM::StoreOp::create(b, wraps.select(b.i32(0), index + 1), indexAt);
  LLVM::StoreOp::create(b, parity ^ wraps.zeroExtended(32), parityAt);
  return {thread, channel, index, parity};
}

/// A plain buffer, which holds a vector, is one panel.
int64_t boxColumnsOf(sm::BufferType buffer) {
  return buffer.getSwizzle() ? buffer.panelColumns() : buffer.getShape()[0];
}

/// A window of a tensor, as TMA moves it: in boxes of one panel's width and `rows` rows.
class Boxes {
public:
  Boxes(Thread &thread, Operation *op, sm::BufferType buffer, int64_t rows) {
    Access access(op);
    manifest::Parameter wanted{manifest::Parameter::Kind::TensorMap,
                               static_cast<int>(argumentOf(access.view))};
    wanted.swizzleBytes = buffer.getSwizzle();
    wanted.axes = {factsOf(access.view).unitAxis};
    for (int axis : llvm::reverse(llvm::seq<int>(access.indices.size())))
      if (axis != wanted.axes[0])
        wanted.axes.push_back(axis);
    for (int axis : wanted.axes) {
      int along = access.window[axis];
      wanted.box.push_back(along < 0                    ? 1
                           : along == buffer.getInner() ? boxColumnsOf(buffer)
                                                        : rows);
      // A clamped corner is as far outside a narrow tensor as the true one.
      constexpr int64_t far = manifest::maxNarrowExtent;
      Int index = thread.integer(access.indices[axis]);
      index = isWithin(access.indices[axis], -far, far) ? index : index.clamped(-far, far);
      if (!isNonNegative(access.indices[axis]))
        signedAxes.push_back(axes.size());
      axes.emplace_back(index.to(32), along);
    }
    map = thread.parameter(wanted, LLVM::LLVMPointerType::get(thread.b.getContext()));
  }

  /// The tensor map's coordinates of the element at `offset` in the window.
  template <typename Offsets>
  Values cornerAt(const Offsets &offset) const {
    Values corner;
    for (auto [first, along] : axes)
      corner.push_back(along < 0 ? first : first + offset[along]);
    return corner;
  }

  Value map;
  SmallVector<size_t> signedAxes; ///< Those on which a corner may be negative.

private:
  SmallVector<std::pair<Int, int>> axes;
};

void lowerFill(Thread &thread, sm::FillOp fill) {
  Builder &b = thread.b;
  sm::BufferType type = fill.getChannel().getType().getBuffer();
  if (!sm::targetOf(fill).code.hasTma)
    return copyWindow(thread, fill, type, advance(thread, fill.getChannel(), Filling).buffer);
  int inner = type.getInner();
  size_t rank = type.getShape().size();
  int64_t allRows = type.getTile().getNumElements() / type.getShape()[inner];
  int64_t rows = std::min<int64_t>(allRows, sm::maxBoxExtent);
  while (allRows % rows)
    rows -= sm::swizzleRows;
  Boxes boxes(thread, fill, type, rows);

  Slot slot = advance(thread, fill.getChannel(), Filling);
  hardware::await(b, slot.empty, slot.parity ^ 1);
  // What lies outside the tensor arrives as zeros, and counts.
  hardware::arriveExpecting(b, slot.full, type.bytes());
  sm::Coordinates at(2);
  for (at[inner] = 0; at[inner] < type.getShape()[inner]; at[inner] += boxColumnsOf(type))
    for (at[1 - inner] = 0; at[1 - inner] < allRows; at[1 - inner] += rows)
      hardware::loadBox(b, slot.buffer + type.offsetOf(ArrayRef(at).take_front(rank)), boxes.map,
                        boxes.cornerAt(at), slot.full);
}

void lowerRelease(Thread &thread, sm::ReleaseOp release) {
  Builder &b = thread.b;
  Slot slot = advance(thread, release.getChannel(), Releasing);
  if (release.getProxy()) {
    hardware::fenceProxy(b);
    hardware::syncWarp(b);
  }
  b.when(hardware::elected(b), [&] { hardware::arrive(b, slot.empty); });
}

/// Writes this warp's 16 rows of `registers` from `corner` on into the slab at `address`.
void writeSlab(Thread &thread, sm::BufferType slab, Int address, const sm::Layout &layout,
               ArrayRef<Value> registers, ArrayRef<int64_t> corner) {
  Builder &b = thread.b;
  auto pairAt = [&](int64_t row, int64_t column) {
    auto at = [&](int64_t i) {
      return registers[layout.registerAt({corner[0] + row, corner[1] + i})];
    };
    return Values{at(column), at(column + 1)};
  };
  Int lane = thread.lane;
  if (slab.elementBytes() == 2) {
    SharedAccess rows(b, slab, address, {lane % 16, lane / 16 * 8});
    for (int64_t column = 0; column < slab.getShape()[1]; column += 16) {
      Values words;
      for (int block = 0; block < 4; ++block)
        words.push_back(b.pack(pairAt(block % 2 * 8, column + block / 2 * 8))[0]);
      hardware::storeMatrices(b, rows.addressOf({0, column}), words);
    }
    return;
  }
  SharedAccess pairs(b, slab, address, {lane / 4, lane % 4 * 2});
  for (int64_t column = 0; column < slab.getShape()[1]; column += 8)
    for (int64_t row : {0, 8})
      b.store("shared", pairs.addressOf({row, column}), pairAt(row, column), b.boolean(true));
}

void lowerSend(Thread &thread, sm::SendOp send) {
  Builder &b = thread.b;
  auto staging = send.getStaging().getDefiningOp<sm::StoreStagingOp>();
  sm::BufferType slab = staging.getType().getBuffer();
  Boxes boxes(thread, send, slab, sm::wgmmaWarpRows);
  Placement placement = thread.placementOf(send.getValue());
  Values registers = thread.get(send.getValue());
  Ints origin = thread.warpOriginIn(placement);
  int64_t slots = staging.getSlots(), sent = 0;
  Int first = thread.sharedBase + *staging.getOffset() + thread.warp * (slots * slab.bytes());
  for (int64_t index = 0; index < placement.numRegisters(); ++index) {
    sm::Coordinates corner = placement.offsetOf(index);
    if (corner[0] % sm::wgmmaWarpRows || corner[1] % slab.getShape()[1])
      continue;
    Int address = first + sent++ % slots * slab.bytes();
    hardware::awaitStores(b, slots - 1);
    hardware::syncWarp(b);
    writeSlab(thread, slab, address, placement.layout, registers, corner);
    hardware::fenceProxy(b);
    hardware::syncWarp(b);
    b.when(hardware::elected(b), [&] {
      Values at = boxes.cornerAt(Ints{origin[0] + corner[0], origin[1] + corner[1]});
      Int isInside = b.boolean(true);
      for (size_t axis : boxes.signedAxes)
        isInside = isInside & (b.wrap(at[axis]) >= 0);
      hardware::storeBox(b, address, boxes.map, at, send.getAdds(), isInside);
    });
  }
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

void lowerRoles(Thread &thread, sm::RolesOp roles) {
  Builder &b = thread.b;
  int groups = thread.numWarps / sm::warpsPerGroup, groupThreads = sm::warpsPerGroup * sm::warpSize;
  int allThreads = (groups + 1) * groupThreads;
  b.when(thread.id.equals(0), [&] {
    for (sm::ChannelOp channel : kernelOf(roles).getOps<sm::ChannelOp>())
      for (uint64_t index = 0; index < channel.getStages(); ++index) {
        Slot slot(thread, channel, b.i32(index), {});
        hardware::initSignal(b, slot.full, 1);
        hardware::initSignal(b, slot.empty, thread.numWarps);
      }
    hardware::fenceProxy(b);
  });
  hardware::syncThreads(b, b.i32(0), allThreads);
  hardware::awaitPreviousKernel(b);
  hardware::admitNextKernel(b);

  bool rebalances = groups > 1;
  bool hasPingPong =
      roles.walk([](sm::PingPongOp) { return WalkResult::interrupt(); }).wasInterrupted();
  auto produce = [&] {
    if (rebalances)
      hardware::setRegisters(b, sm::producerRegisters(groups), /*increase=*/false);
    b.when(thread.warp.equals(thread.numWarps), [&] {
      b.when(hardware::elected(b), [&] { thread.lower(roles.getProducer().front()); });
    });
    return Values();
  };
  b.choose(thread.warp >= thread.numWarps, produce, [&] {
    if (rebalances)
      hardware::setRegisters(b, sm::consumerRegisters(groups), /*increase=*/true);
    // The last warpgroup gives the first its first turn, and the first takes the one left over.
    if (hasPingPong)
      b.when(groupOf(thread).equals(groups - 1), [&] { lowerPingPong(thread, /*passes=*/true); });
    thread.lower(roles.getConsumer().front());
    if (hasPingPong)
      b.when(groupOf(thread).equals(0), [&] { lowerPingPong(thread, /*passes=*/false); });
    return Values();
  });
}

} // namespace

bool lowerChannels(Thread &thread, Operation *op) {
  if (auto channel = dyn_cast<sm::ChannelOp>(op)) {
    lowerChannel(thread, channel);
  } else if (auto fill = dyn_cast<sm::FillOp>(op)) {
    lowerFill(thread, fill);
  } else if (auto receive = dyn_cast<sm::ReceiveOp>(op)) {
    Slot slot = advance(thread, receive.getChannel(), Receiving);
    if (sm::targetOf(op).code.hasTma)
      hardware::await(thread.b, slot.full, slot.parity);
    thread.set(receive, {slot.buffer});
  } else if (auto release = dyn_cast<sm::ReleaseOp>(op)) {
    lowerRelease(thread, release);
  } else if (auto turn = dyn_cast<sm::PingPongOp>(op)) {
    lowerPingPong(thread, turn.getPasses());
  } else if (auto send = dyn_cast<sm::SendOp>(op)) {
    lowerSend(thread, send);
  } else if (isa<sm::CommitCopiesOp>(op)) {
    hardware::commitCopies(thread.b);
  } else if (auto await = dyn_cast<sm::AwaitCopiesOp>(op)) {
    hardware::awaitCopies(thread.b, await.getPending());
  } else if (isa<sm::DrainOp>(op)) {
    hardware::awaitStores(thread.b, 0);
  } else if (auto roles = dyn_cast<sm::RolesOp>(op)) {
    lowerRoles(thread, roles);
  } else {
    return isa<sm::StoreStagingOp>(op);
  }
  return true;
}

} // namespace tilec::codegen
