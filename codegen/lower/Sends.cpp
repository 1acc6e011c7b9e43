//===- Sends.cpp - Lowers stores that go through staging and TMA ----------===//
//
// Each warp writes its 16 rows of a band a *slab* at a time, and one lane starts their
// stores. For a paced send, a thread keeps where the tile goes, which slab is next,
// and how many trickles are to pass before that one.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Hardware.h"
#include "codegen/lower/SharedAccess.h"
#include "codegen/lower/Tma.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

int rowAxisOf(const sm::Layout &layout) { return layout.lanes.back().axis; }

/// Two 16-bit elements as a word. LLVM narrows floats in pairs only in the block that packs them.
Value packHere(Builder &b, const Values &pair) {
  auto low = pair[0].getDefiningOp<arith::TruncFOp>(),
       high = pair[1].getDefiningOp<arith::TruncFOp>();
  if (!low || !high || !low.getIn().getType().isF32() || !high.getIn().getType().isF32())
    return b.pack(pair)[0];
  std::string type = low.getType().isBF16() ? "bf16" : "f16";
  return b.ptx(Builder::Purity::Ordered, "cvt.rn." + type + "x2.f32 $0, $2, $1;", b.getI32Type(),
               {low.getIn(), high.getIn()})[0];
}

/// Writes this warp's 16 rows of `registers` from `corner` on into the slab at `address`.
void writeSlab(Thread &thread, sm::BufferType slab, Int address, const sm::Layout &layout,
               ArrayRef<Value> registers, ArrayRef<int64_t> corner) {
  Builder &b = thread.b;
  auto pairAt = [&](int64_t row, int64_t column) {
    auto at = [&](int64_t i) {
      sm::Coordinates place(corner);
      place[rowAxisOf(layout)] += row;
      place.back() += i;
      return registers[layout.registerAt(place)];
    };
    return Values{at(column), at(column + 1)};
  };
  Int lane = thread.lane;
  if (slab.elementBytes() == 2) {
    SharedAccess rows(b, slab, address, {lane % 16, lane / 16 * 8});
    for (int64_t column = 0; column < slab.getShape()[1]; column += 16) {
      Values words;
      for (int block = 0; block < 4; ++block)
        words.push_back(packHere(b, pairAt(block % 2 * 8, column + block / 2 * 8)));
      hardware::storeMatrices(b, rows.addressOf({0, column}), words);
    }
    return;
  }
  // Under the widest swizzle, two rows would meet in the same banks. So the odd ones write the
  // halves of a row in the other order.
  int64_t half = slab.getSwizzle() == sm::lineBytes ? slab.getShape()[1] / 2 : 0;
  Int isOdd = half ? (lane / 4).to(1) : b.boolean(false);
  SharedAccess pairs(b, slab, address, {lane / 4, lane % 4 * 2 + lane / 4 % 2 * half});
  for (int64_t column = 0; column < slab.getShape()[1]; column += 8)
    for (int64_t row : {0, 8}) {
      Values pair = pairAt(row, column);
      for (auto [own, other] : llvm::zip_equal(pair, pairAt(row, column ^ half)))
        own = b.createOrFold<arith::SelectOp>(isOdd, other, own);
      b.store("shared", pairs.addressOf({row, column}), pair, b.boolean(true));
    }
}

/// The places of a paced send's variables. The last is that of the first axis.
enum Variable { NextSlab, Countdown, Start };

class Sender {
public:
  Sender(Thread &thread, sm::SendOp send)
      : thread(thread), b(thread.b), send(send),
        staging(send.getStaging().getDefiningOp<sm::StoreStagingOp>()),
        slab(staging.getType().getBuffer()), placement(thread.placementOf(send.getValue())) {
    for (int64_t index = 0; index < placement.numRegisters(); ++index)
      if (sm::Coordinates corner = placement.offsetOf(index);
          corner[rowAxisOf(placement.layout)] % sm::wgmmaWarpRows == 0 &&
          corner.back() % slab.getShape()[1] == 0)
        corners.push_back(corner);
  }

  /// One slab is written while others drain. But a fence is slow under products, so in a loop all
  /// go together if they fit.
  void sendAll() {
    int64_t slots = staging.getSlots(), count = std::ssize(corners);
    int64_t together = count <= slots && (send.getPaced() || loopAround(send)) ? count : 1;
    Ints start = startOf(thread, send);
    Values registers = thread.get(send.getValue());
    flush();
    for (int64_t first = 0; first < count; first += together) {
      if (int64_t before = after + first; before == 0 || before >= slots) {
        hardware::awaitStores(b, before ? slots - 1 : 0);
        hardware::syncWarp(b);
      }
      for (int64_t number : llvm::seq(first, first + together))
        writeSlab(thread, slab, addressOf(b.i32(number)), placement.layout, registers,
                  corners[number]);
      hardware::fenceProxy(b);
      hardware::syncWarp(b);
      if (send.getPaced())
        return leave(start);
      b.when(hardware::elected(b), [&] {
        for (int64_t number : llvm::seq(first, first + together))
          startStore(start, b.i32(number));
        if (count > slots || send.getAfter() || first + together == count)
          hardware::commitStores(b);
      });
    }
  }

  void declareVariables() {
    Values variables(Start + send.getIndices().size());
    for (Value &variable : variables)
      variable = b.variable(b.i32(0));
    thread.set(staging, variables);
    set(NextSlab, b.i32(std::ssize(corners)));
    set(Countdown, b.i32(INT32_MAX));
  }

  void trickle(Int period) {
    set(Countdown, get(Countdown) - 1);
    b.when(get(Countdown) < 0, [&] {
      Int next = get(NextSlab) + 1, count = b.i32(std::ssize(corners));
      set(Countdown, (next < count).select(period - 1, b.i32(INT32_MAX)));
      startUpTo(next.min(count));
    });
  }

  /// Starts whatever a paced send has left.
  void flush() {
    if (send.getPaced())
      startUpTo(b.i32(std::ssize(corners)));
  }

private:
  Int get(size_t place) { return b.read(thread.get(staging)[place]); }
  void set(size_t place, Int value) { b.assign(thread.get(staging)[place], value); }

  Int addressOf(Int number) {
    int64_t slots = staging.getSlots();
    return thread.sharedBase + *staging.getOffset() +
           (thread.warp * slots + (number + after) % slots) * slab.bytes();
  }

  void startStore(const Ints &start, Int number) {
    Ints offset = thread.warpOriginIn(placement);
    for (auto [axis, sum] : llvm::enumerate(offset)) {
      Int step = b.i32(0);
      for (auto [index, corner] : llvm::enumerate(corners))
        step = number.equals(index).select(b.i32(corner[axis]), step);
      sum = sum + step;
    }
    sm::Coordinates box(offset.size(), 1);
    box[rowAxisOf(placement.layout)] = sm::wgmmaWarpRows;
    box.back() = slab.getShape()[1];
    Boxes boxes(thread, send, start, box, slab.getSwizzle());
    Values at = boxes.cornerAt(offset);
    Int isInside = b.boolean(true);
    for (size_t axis : boxes.signedAxes)
      isInside = isInside & (b.wrap(at[axis]) >= 0);
    hardware::storeBox(b, addressOf(number), boxes.map, at, send.getAdds(), isInside);
  }

  void leave(const Ints &start) {
    set(NextSlab, b.i32(0));
    set(Countdown, thread.warp % sm::warpsPerGroup); // So that the warps take turns.
    for (auto [axis, first] : llvm::enumerate(start))
      set(Start + axis, first);
  }

  void startUpTo(Int end) {
    Ints start;
    for (size_t axis = 0; axis < send.getIndices().size(); ++axis)
      start.push_back(get(Start + axis));
    b.loop(get(NextSlab), end, b.i32(1), {}, [&](Int number, const Values &) {
      b.when(hardware::elected(b), [&] {
        startStore(start, number);
        hardware::commitStores(b);
      });
      return Values();
    });
    set(NextSlab, end);
  }

  Thread &thread;
  Builder &b;
  sm::SendOp send;
  sm::StoreStagingOp staging;
  sm::BufferType slab;
  Placement placement;
  int64_t after = int64_t(send.getAfter().value_or(0));
  SmallVector<sm::Coordinates> corners;
};

/// A kernel has at most one.
std::optional<Sender> pacedSenderOf(Thread &thread, Operation *op) {
  std::optional<Sender> sender;
  kernelOf(op).walk([&](sm::SendOp send) {
    if (send.getPaced())
      sender.emplace(thread, send);
  });
  return sender;
}

} // namespace

bool lowerSends(Thread &thread, Operation *op) {
  if (auto send = dyn_cast<sm::SendOp>(op)) {
    Sender(thread, send).sendAll();
    return true;
  }
  if (!isa<sm::StoreStagingOp, sm::TrickleOp, sm::DrainOp>(op))
    return false;
  if (std::optional<Sender> paced = pacedSenderOf(thread, op)) {
    if (auto trickle = dyn_cast<sm::TrickleOp>(op))
      paced->trickle(thread.integer(trickle.getPeriod()));
    else if (isa<sm::DrainOp>(op))
      paced->flush();
    else
      paced->declareVariables();
  }
  if (isa<sm::DrainOp>(op))
    hardware::awaitStores(thread.b, 0);
  return true;
}

} // namespace tilec::codegen
