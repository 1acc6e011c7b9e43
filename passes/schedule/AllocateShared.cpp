//===- AllocateShared.cpp - Budget and lay out shared memory --------------===//
//
// Buffers whose lives do not overlap share their place. What is left goes to
// the rings, one stage at a time: first a second one for the innermost loops,
// then for the loops around them, then more for the innermost. A ring holds its
// place for the whole kernel, so if even single stages are too much, rings turn
// back into plain stores and copies. What still cannot fit gets an itemised error.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Lifetime.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "passes/Passes.h.inc"

namespace {

constexpr int defaultStages = 4, maxStages = 16;
/// Two `mbarrier`s for each stage.
constexpr int64_t signalBytes = 16;
/// Reusing a place at once costs a barrier, which a small buffer is not worth. It lingers for a
/// number of ops, by when there has usually been one anyway.
constexpr int64_t smallBytes = 1024;
constexpr int lingering = 100;

/// Whether the blocks of a cluster can count the bytes of `write`: it runs once, and fills its
/// buffer in whole words.
bool canSignal(sm::WriteOp write) {
  sm::BufferType buffer = write.getBuffer().getType();
  return sm::clusterOf(write) > 1 && !write->getParentOfType<LoopLikeOpInterface>() &&
         !write.getCorner() && buffer.elementBytes() >= 4 &&
         buffer.getShape() == tile::shapeOf(write.getSource().getType());
}

/// Places each `sm.alloc` at the lowest offset that is free for all its life. Returns the end.
int64_t placeBuffers(func::FuncOp kernel) {
  DenseMap<Operation *, int> times; // At which each op ends.
  kernel.walk([&](Operation *op) { times.try_emplace(op, times.size()); });
  struct Placed {
    int64_t begin, end;
    int until;
  };
  SmallVector<Placed> live;
  int64_t end = 0;
  kernel.walk([&](sm::AllocOp alloc) {
    llvm::erase_if(live, [&](const Placed &other) { return other.until < times[alloc]; });
    int64_t bytes = alloc.getType().bytes(), offset = 0;
    Placed *next = live.begin();
    for (; next != live.end() && offset + bytes > next->begin; ++next)
      offset = llvm::alignTo(next->end, alloc.getType().alignment());
    live.insert(next, {offset, offset + bytes,
                       times[lastUseOf(alloc)] + (bytes < smallBytes ? lingering : 0)});
    alloc.setOffset(offset);
    end = std::max(end, offset + bytes);
  });
  kernel.walk([&](sm::WriteOp write) {
    if (!canSignal(write))
      return;
    end = llvm::alignTo(end, signalBytes) + signalBytes;
    write->setAttr(signalName, Builder(write).getI64IntegerAttr(end - signalBytes));
  });
  return end;
}

int64_t bytesOf(Operation *op) {
  if (auto channel = dyn_cast<sm::ChannelOp>(op))
    return channel.getStages() * channel.getType().getBuffer().bytes();
  auto staging = cast<sm::StoreStagingOp>(op);
  return staging.getSlots() * sm::numWarpsOf(op) * staging.getType().getBuffer().bytes();
}

/// Places the rings, as they stand, from `end` on. Returns the new end.
int64_t placeRings(func::FuncOp kernel, int64_t end) {
  auto place = [&](auto ring) {
    int64_t alignment = std::max<int64_t>(ring.getType().getBuffer().alignment(), sm::lineBytes);
    ring.setOffset(llvm::alignTo(end, alignment));
    end = *ring.getOffset() + bytesOf(ring);
  };
  // A warp waits for its sends in one queue, so store staging whose slots coincide can share them.
  std::map<std::pair<uint64_t, int64_t>, sm::StoreStagingOp> alike;
  for (sm::StoreStagingOp staging : kernel.getOps<sm::StoreStagingOp>()) {
    auto [first, isNew] = alike.try_emplace({staging.getSlots(), bytesOf(staging)}, staging);
    if (isNew)
      place(staging);
    staging.setOffset(first->second.getOffset());
  }
  llvm::for_each(kernel.getOps<sm::ChannelOp>(), place);
  for (sm::ChannelOp channel : kernel.getOps<sm::ChannelOp>()) {
    channel.setSignals(end);
    end += channel.getStages() * signalBytes;
  }
  return end;
}

void storeDirectly(ImplicitLocOpBuilder &b, sm::SendOp send) {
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

/// Undoes `sm-stage-stores` for one staging, or else `sm-form-channels` for one ring, if it can.
bool dissolveRing(func::FuncOp kernel) {
  auto rings = llvm::to_vector(kernel.getOps<sm::ChannelOp>());
  auto stagings = kernel.getOps<sm::StoreStagingOp>();
  if (rings.empty() && stagings.empty())
    return false;
  Operation *ring = stagings.empty() ? rings.front().getOperation() : *stagings.begin();
  for (Operation *user : llvm::to_vector(ring->getUsers())) {
    ImplicitLocOpBuilder b(user->getLoc(), user);
    if (auto send = dyn_cast<sm::SendOp>(user))
      storeDirectly(b, send);
    if (auto fill = dyn_cast<sm::FillOp>(user)) {
      auto receive = cast<sm::ReceiveOp>(fill->getNextNode());
      Value buffer = sm::AllocOp::create(b, receive.getType(), IntegerAttr());
      sm::CopyOp::create(b, fill.getView(), fill.getIndices(), buffer, fill.getWindow(),
                         receive.getType().getShape());
      receive.replaceAllUsesWith(buffer);
    }
  }
  for (Operation *user : llvm::to_vector(ring->getUsers()))
    user->erase();
  ring->erase();
  return true;
}

int loopDepthOf(sm::ChannelOp channel) {
  int depth = 0;
  Operation *fill = *llvm::find_if(channel->getUsers(), llvm::IsaPred<sm::FillOp>);
  while ((fill = fill->getParentOfType<scf::ForOp>()))
    ++depth;
  return depth;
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

struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    const sm::Target &target = sm::targetOf(kernel);
    int64_t buffers = placeBuffers(kernel), room = target.sharedBytes;
    auto fits = [&] { return placeRings(kernel, buffers) <= room; };
    for (; !fits(); buffers = placeBuffers(kernel))
      if (!dissolveRing(kernel))
        return refuse(buffers, target);

    std::map<int, SmallVector<sm::ChannelOp>, std::greater<>> byDepth;
    for (sm::ChannelOp channel : kernel.getOps<sm::ChannelOp>())
      if (int depth = loopDepthOf(channel))
        byDepth[depth].push_back(channel);
    auto deepen = [&](MutableArrayRef<sm::ChannelOp> channels) {
      for (int step : {1, -1}) {
        for (sm::ChannelOp channel : channels)
          channel.setStages(channel.getStages() + step);
        if (fits())
          return step == 1;
      }
      return false;
    };
    std::optional<int> hint = hintOf(kernel, "stages", 1, maxStages);
    // A persistent block has its multiprocessor's memory to itself.
    uint64_t wanted = hint.value_or(defaultStages + kernel->hasAttr(persistentName));
    if (!byDepth.empty() && wanted > 1) {
      for (auto &[depth, channels] : byDepth)
        deepen(channels);
      SmallVector<sm::ChannelOp> &innermost = byDepth.begin()->second;
      // Four warps cannot keep a multiprocessor busy, so they leave room for a second block.
      if (!hint && !target.code.hasWgmma && sm::numWarpsOf(kernel) <= sm::warpsPerGroup)
        room /= 2;
      while (innermost[0].getStages() < wanted && deepen(innermost)) {
      }
      if (hint && innermost[0].getStages() < wanted)
        emitWarning(kernel.getLoc())
            << "the hint `stages = " << wanted << "` does not fit in shared memory; using "
            << innermost[0].getStages();
    }
    kernel->setAttr(sm::sharedBytesName,
                    Builder(kernel).getI64IntegerAttr(placeRings(kernel, buffers)));
  }

  void refuse(int64_t needed, const sm::Target &target) {
    InFlightDiagnostic error = emitError(getOperation().getLoc());
    error << "this kernel needs " << needed << " bytes of shared memory, and "
          << StringRef(target.name) << " has " << target.sharedBytes << "; use smaller tiles";
    getOperation().walk([&](sm::AllocOp alloc) {
      sm::BufferType type = alloc.getType();
      if (type.bytes() < smallBytes)
        return;
      Diagnostic &note = error.attachNote(alloc.getLoc());
      note << type.bytes() << " bytes are for this tile";
      if (SmallVector<int64_t> shape = tileShapeIn(alloc); ArrayRef(shape) != type.getShape())
        note << ", which is padded from [" << shape << "] to [" << type.getShape() << "]";
    });
    signalPassFailure();
  }
};

} // namespace
} // namespace tilec
