//===- FormChannels.cpp - Choose the engine of each copy ------------------===//
//
// A copy that some engine can make ahead of time (Engines.h) fills a ring:
//
//   %b = alloc; copy x[i] into %b; ... use %b
//     =>  copy x[i] into %ring by tma; %b = receive %ring; ... use %b; release %ring
//
// So does the conversion of a tile that TMA brings, and the movers then make it.
//
// In a loop of products, any other large load becomes such a copy too, if there is
// room. Loaded early, it would crowd the accumulators out of the registers, and loaded
// late, keep the tensor cores waiting. So it is read where it is first needed:
//
//   %v = load x[i]; ... use %v  =>  ...; %b = receive %ring; ... use (read %b); release
//
// So it does in a loop that reduces its tiles. Its sums leave few registers for loads in flight.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Settled.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/TensorCores.h"
#include "passes/analysis/Transfer.h"
#include "passes/schedule/Engines.h"
#include "passes/schedule/Rings.h"
#include "passes/schedule/SharedPlan.h"
#include "target/Warps.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMCHANNELS
#include "passes/Passes.h.inc"

namespace {

void assign(sm::CopyOp copy, const EngineChoice &choice, Operation *last) {
  copy.setEngine(choice.engine);
  if (choice.engine != sm::Engine::Movers || whyNoBoxes(copy))
    copy.getUncutMutable().clear();
  if (choice.engine == sm::Engine::Threads)
    return remarkLate(copy, choice.cause);
  if (!choice.cause.reason.empty() && copy.getBufferType().bytes() > smallBufferBytes)
    remark(copy, nameOf(copy.getView()) + " is fetched by `cp.async`, not the faster TMA",
           choice.cause);
  formRing(copy.getTargetMutable(), last);
}

/// If the movers made the copy too, they would have to wait for it.
void giveToMovers(sm::TransformOp transform) {
  sm::ChannelOp raw = sm::channelOf(transform.getSource());
  if (raw && raw.getEngine() == sm::Engine::Tma && transform.getSource().hasOneUse() &&
      !whyNoProducer(transform))
    formRing(transform.getTargetMutable());
}

/// The values that `load` gives, after any change of layout that only a direct load needs.
SmallVector<Value> resultsOf(tile::LoadOp load) {
  Operation *user = load->hasOneUse() ? *load->user_begin() : nullptr;
  if (isa_and_present<sm::ConvertOp>(user))
    return {user->getResult(0)};
  SmallVector<Value> reads;
  if (auto write = dyn_cast_if_present<sm::WriteOp>(user))
    for (Operation *other : write.getBuffer().getUsers()) {
      auto read = dyn_cast<sm::ReadOp>(other);
      if (read && !read.getReshape() && read->getBlock() == load->getBlock())
        reads.push_back(read);
      else if (other != write)
        return {load};
    }
  return reads.empty() ? SmallVector<Value>{load} : reads;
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
  for (Value result : resultsOf(load)) {
    ImplicitLocOpBuilder b(load.getLoc(), load);
    auto read = sm::ReadOp::create(b, result.getType(), buffer);
    result.replaceAllUsesWith(read);
    if (result != load.getResult())
      result.getDefiningOp()->erase();
    sink(read);
  }
  if (auto write = load->use_empty() ? nullptr : cast<sm::WriteOp>(*load->user_begin())) {
    Operation *alloc = write.getBuffer().getDefiningOp();
    write.erase();
    alloc->erase();
  }
  load.erase();
}

/// Whether each ring in a loop could still have two stages, with `buffer` as one more.
bool hasRoomFor(sm::BufferType buffer, func::FuncOp kernel) {
  int64_t needed = SharedPlan(kernel).bytes() + 2 * buffer.bytes();
  for (sm::ChannelOp ring : kernel.getOps<sm::ChannelOp>())
    needed += loopAround(ring.getFiller()) ? ring.getType().getBuffer().bytes() : 0;
  return buffer.bytes() <= smallBufferBytes || needed <= sm::targetOf(kernel).sharedBytes;
}

/// A small tile comes an iteration early in registers, unless that is too short a time for DRAM.
bool needsRing(tile::LoadOp load) {
  auto products = load->getBlock()->getOps<sm::WgmmaOp>();
  if (!fitsAheadInRegisters(resultsOf(load)[0]))
    return true;
  Access access(load);
  return llvm::hasSingleElement(products) && isThin(*products.begin()) && !access.shape.empty() &&
         Transfer::of(load) && access.fitsTma(access.likelyContiguousAxis()) &&
         llvm::product_of(access.shape) * sm::bytesOf(access.element) % sm::lineBytes == 0;
}

/// Has `load` read a buffer that the returned copy fills, unless its engine does not suit.
std::pair<sm::CopyOp, EngineChoice> copyInstead(tile::LoadOp load, Transfer &transfer,
                                                sm::BufferType type,
                                                function_ref<bool(sm::Engine)> suits) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  auto alloc = sm::AllocOp::create(b, type, IntegerAttr());
  sm::CopyOp copy = transfer.copyTo(alloc, Access(load).shape);
  EngineChoice choice = chooseEngine(copy);
  if (!suits(choice.engine)) {
    copy.erase();
    alloc.erase();
    return {nullptr, choice};
  }
  readInstead(load, alloc);
  return {copy, choice};
}

void fetchAhead(tile::LoadOp load, Operation *loop) {
  if (isFrugal(load))
    return remarkLate(load, tooLarge("shared memory has no room"));
  std::optional<Transfer> transfer = Transfer::of(load);
  Access access(load);
  if (!transfer)
    return remarkLate(
        load, load.getOther()
                  ? Cause{"it is gathered, or written by the kernel, and is read with `other`",
                          "read zeros, and choose with `where`", true}
              : access.vectorWidth() == 1
                  ? access.whyNoVectors()
                  : Cause{"its subscripts or its mask change within 16 bytes, or "
                          "depend on a computed tile"});
  auto type = sm::BufferType::swizzled(access.shape, access.element, transfer->contiguous);
  if (!hasRoomFor(type, kernelOf(load)))
    return remarkLate(load, tooLarge("shared memory has no room"));

  // Where the threads copy the operands, a vector that joins them at least saves its registers.
  bool joinsOperands = access.shape.size() == 1 && holds<sm::WgmmaOp>(loop) &&
                       !holds<sm::ReceiveOp>(loop) && type.bytes() <= smallBufferBytes;
  auto [copy, choice] = copyInstead(load, *transfer, type, [&](sm::Engine engine) {
    return engine != sm::Engine::Threads || joinsOperands;
  });
  if (!copy)
    return remarkLate(load, choice.cause);
  // A release waits for the reads, so right after them it would have them all in registers at once.
  assign(copy, choice, copy->getBlock()->getTerminator()->getPrevNode());
}

bool areLoaded(ValueRange values) {
  return llvm::any_of(sourcesOf(values), llvm::IsaPred<tile::LoadOp>);
}

/// Fetches the large tiles of a loop with no products, as far as two stages of them fit.
void fetchAhead(scf::ForOp loop, int64_t &room) {
  int64_t warps = sm::numWarpsOf(loop);
  for (tile::LoadOp load : llvm::to_vector(loop.getOps<tile::LoadOp>())) {
    std::optional<Transfer> transfer = Transfer::of(load);
    // Unlike a ragged slice, rows that an index picks are mostly shared, and come from the cache.
    if (!transfer || (areLoaded(load->getOperands()) && !areLoaded(loop.getInductionVar())))
      continue;
    Access access(load);
    auto type = sm::BufferType::swizzled(access.shape, access.element, transfer->contiguous);
    if (type.bytes() < warps * sm::warpSize * sm::vectorBytes || 2 * type.bytes() > room)
      continue;
    auto isPipeline = [](sm::Engine engine) { return engine == sm::Engine::Pipeline; };
    sm::CopyOp copy = copyInstead(load, *transfer, type, isPipeline).first;
    if (!copy)
      continue;
    room -= 2 * type.bytes();
    assign(copy, {sm::Engine::Pipeline}, nullptr);
  }
}

struct FormChannels : impl::FormChannelsBase<FormChannels> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    SmallVector<sm::CopyOp> copies;
    SmallVector<sm::TransformOp> transforms;
    SmallVector<tile::LoadOp> loads;
    DenseSet<Operation *> loopsOfProducts;
    kernel.walk([&](Operation *op) {
      if (auto copy = dyn_cast<sm::CopyOp>(op))
        copies.push_back(copy);
      else if (auto transform = dyn_cast<sm::TransformOp>(op))
        transforms.push_back(transform);
      else if (auto load = dyn_cast<tile::LoadOp>(op); load && loopAround(op))
        loads.push_back(load);
      else if (isa<sm::WgmmaOp, sm::MmaOp, sm::FmaProductOp>(op))
        loopsOfProducts.insert(loopAround(op));
    });
    // The operands come first, since the rings that come last are the first to be given up.
    for (sm::CopyOp copy : copies)
      assign(copy, chooseEngine(copy), nullptr);
    llvm::for_each(transforms, giveToMovers);
    for (tile::LoadOp load : loads)
      if (loopsOfProducts.contains(loopAround(load)) && needsRing(load))
        fetchAhead(load, loopAround(load));
    if (!multiplies(kernel) && sm::clusterOf(kernel) == 1 && !isFrugal(kernel)) {
      int64_t room = std::min(sm::streamBytesEach * sm::numWarpsOf(kernel),
                              sm::targetOf(kernel).sharedBytes - SharedPlan(kernel).bytes());
      kernel.walk([&](scf::ForOp loop) {
        // A plain sum that starts early has its first loads in registers; see ReadEarly.cpp.
        if (!loop.getOps<tile::ReduceOp>().empty() ||
            (loop.getNumResults() &&
             (!startsEarly(kernel) || holds<tile::StoreOp, tile::ScanOp>(loop))))
          fetchAhead(loop, room);
      });
    }
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, kernel->getRegions());
  }
};

} // namespace
} // namespace tilec
