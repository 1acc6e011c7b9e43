//===- SharedPlan.cpp - Where everything lies in shared memory ------------===//
#include "passes/schedule/SharedPlan.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Lifetime.h"
#include "passes/analysis/Roles.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;

namespace tilec {
namespace {

/// Two `mbarrier`s for each stage.
constexpr int64_t signalBytes = 16;
/// A small buffer lingers for this many ops, by when there has usually been a barrier anyway.
constexpr int lingering = 100;

/// Whether the blocks of a cluster can count the bytes of `write`: it runs once, and fills its
/// buffer in whole words.
bool canSignal(sm::WriteOp write) {
  sm::BufferType buffer = write.getBuffer().getType();
  return sm::clusterOf(write) > 1 && !write->getParentOfType<LoopLikeOpInterface>() &&
         !write.getCorner() && buffer.elementBytes() >= 4 &&
         buffer.getShape() == tile::shapeOf(write.getSource().getType());
}

/// The shape of the tile that `alloc` holds, without its padding.
SmallVector<int64_t> tileShapeIn(sm::AllocOp alloc) {
  SmallVector<int64_t> shape(alloc.getType().getShape());
  auto limitTo = [&](ArrayRef<int64_t> limits) {
    for (auto [extent, limit] : llvm::zip(shape, limits))
      extent = std::min(extent, limit);
  };
  // A copy is widened along every axis but the contracted one, so the result gives the others.
  auto limitToResult = [&](auto product, bool isLeft) {
    SmallVector<int64_t> limits(tile::shapeOf(product.getType()));
    limits.end()[isLeft ? -1 : -2] = INT64_MAX;
    if (isLeft ? product.getLhsTransposed() : product.getRhsTransposed())
      std::swap(limits.end()[-2], limits.back());
    limitTo(limits);
  };
  for (OpOperand &use : alloc->getUses())
    TypeSwitch<Operation *>(use.getOwner())
        .Case([&](sm::WriteOp write) { limitTo(tile::shapeOf(write.getSource().getType())); })
        .Case([&](sm::CopyOp copy) { limitTo(copy.getShape()); })
        .Case<sm::MmaOp, sm::WgmmaOp>(
            [&](auto product) { limitToResult(product, use.getOperandNumber() == 0); });
  return shape;
}

/// Whether one ring can serve both: every buffer of the one is received and released before any of
/// the other. That holds for two loops in a row, and for two arms that have their own products,
/// since none of those then runs an iteration late.
bool canShare(sm::ChannelOp a, sm::ChannelOp b) {
  if (a.getType() != b.getType() || a.getStages() != b.getStages() ||
      a.getEngine() != b.getEngine() || readerOf(a) != readerOf(b))
    return false;
  Operation *first = a.getFiller(), *second = b.getFiller();
  Operation *firstLoop = loopAround(first), *secondLoop = loopAround(second);
  if (!firstLoop || !secondLoop)
    return false;
  auto multiplies = [](Operation *op) { return !op->getBlock()->getOps<sm::WgmmaOp>().empty(); };
  if (firstLoop == secondLoop)
    return insideMutuallyExclusiveRegions(first, second) && multiplies(first) && multiplies(second);
  return !firstLoop->isAncestor(secondLoop) && !secondLoop->isAncestor(firstLoop);
}

} // namespace

// Each buffer goes to the lowest offset that is free for all its life.
SharedPlan::SharedPlan(func::FuncOp kernel) : kernel(kernel) {
  DenseMap<Operation *, int> times; // At which each op ends.
  kernel.walk([&](Operation *op) { times.try_emplace(op, times.size()); });
  struct Placed {
    int64_t begin, end;
    int until;
  };
  SmallVector<Placed> live;
  kernel.walk([&](sm::AllocOp alloc) {
    llvm::erase_if(live, [&](const Placed &other) { return other.until < times[alloc]; });
    int64_t bytes = alloc.getType().bytes(), offset = 0;
    Placed *next = live.begin();
    for (; next != live.end() && offset + bytes > next->begin; ++next)
      offset = llvm::alignTo(next->end, alloc.getType().alignment());
    live.insert(next, {offset, offset + bytes,
                       times[lastUseOf(alloc)] + (bytes < smallBufferBytes ? lingering : 0)});
    offsets.emplace_back(alloc, offset);
    endOfBuffers = std::max(endOfBuffers, offset + bytes);
  });
  kernel.walk([&](sm::WriteOp write) {
    if (!canSignal(write))
      return;
    offsets.emplace_back(write, llvm::alignTo(endOfBuffers, signalBytes));
    endOfBuffers = offsets.back().second + signalBytes;
  });
}

int64_t SharedPlan::placeRings(bool records) const {
  int64_t end = endOfBuffers;
  auto place = [&](sm::BufferType buffer, int64_t count) {
    int64_t offset = llvm::alignTo(end, std::max<int64_t>(buffer.alignment(), sm::lineBytes));
    end = offset + count * buffer.bytes();
    return offset;
  };
  // A warp waits for its sends in one queue, so sends whose slots coincide can share them.
  std::map<std::pair<uint64_t, int64_t>, int64_t> alike;
  for (sm::StoreStagingOp staging : kernel.getOps<sm::StoreStagingOp>()) {
    sm::BufferType slab = staging.getType().getBuffer();
    auto [first, isNew] = alike.try_emplace({staging.getSlots(), slab.bytes()});
    if (isNew)
      first->second = place(slab, staging.getSlots() * sm::numWarpsOf(kernel));
    if (records)
      staging.setOffset(first->second);
  }
  SmallVector<SmallVector<sm::ChannelOp>> rings;
  for (sm::ChannelOp channel : kernel.getOps<sm::ChannelOp>()) {
    auto *ring = llvm::find_if(rings, [&](ArrayRef<sm::ChannelOp> others) {
      return llvm::all_of(others, [&](sm::ChannelOp other) { return canShare(channel, other); });
    });
    (ring == rings.end() ? rings.emplace_back() : *ring).push_back(channel);
  }
  for (MutableArrayRef<sm::ChannelOp> ring : rings)
    if (int64_t offset = place(ring[0].getType().getBuffer(), ring[0].getStages()); records)
      for (sm::ChannelOp channel : ring)
        channel.setOffset(offset);
  for (MutableArrayRef<sm::ChannelOp> ring : rings) {
    if (records)
      for (sm::ChannelOp channel : ring)
        channel.setSignals(end);
    end += ring[0].getStages() * signalBytes;
  }
  return end;
}

void SharedPlan::apply() const {
  Builder b(kernel);
  for (auto [op, offset] : offsets)
    if (auto alloc = dyn_cast<sm::AllocOp>(op))
      alloc.setOffset(offset);
    else
      op->setAttr(signalName, b.getI64IntegerAttr(offset));
  kernel->setAttr(sm::sharedBytesName, b.getI64IntegerAttr(placeRings(/*records=*/true)));
}

void refuseForSharedMemory(func::FuncOp kernel, int64_t needed) {
  const sm::Target &target = sm::targetOf(kernel);
  kernel->setAttr(overflowsName, Builder(kernel).getUnitAttr());
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "this kernel needs " << needed << " bytes of shared memory, and "
        << StringRef(target.name) << " has " << target.sharedBytes << "; use smaller tiles";
  kernel.walk([&](sm::AllocOp alloc) {
    sm::BufferType type = alloc.getType();
    if (type.bytes() < smallBufferBytes)
      return;
    Diagnostic &note = error.attachNote(alloc.getLoc());
    note << type.bytes() << " bytes are for this tile";
    if (SmallVector<int64_t> shape = tileShapeIn(alloc); ArrayRef(shape) != type.getShape())
      note << ", which is padded from [" << shape << "] to [" << type.getShape() << "]";
  });
}

} // namespace tilec
