//===- AllocateShared.cpp - Budget shared memory --------------------------===//
//
// What the buffers leave goes to the rings, one stage at a time: first a second one
// for the innermost loops, then for the loops around them, then more for the
// innermost. That first one is worth a slot of store staging, or all of it.
//
// What is still left goes to store staging, until a whole tile can drain under the next
// program's products, and then, in a block that is alone, to the innermost rings.
//
// If even single stages are too much, rings turn back into plain stores and copies.
// What still cannot fit gets an itemised error.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/schedule/Engines.h"
#include "passes/schedule/Rings.h"
#include "passes/schedule/SharedPlan.h"
#include "target/Warps.h"

#include <map>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "passes/Passes.h.inc"

namespace {

constexpr int defaultStages = 4, mostSpareStages = 8, maxStages = 16;

/// Gives up one store staging or else one ring, the last that was formed, if there is any.
bool dissolveOne(func::FuncOp kernel) {
  if (auto all = kernel.getOps<sm::StoreStagingOp>(); !all.empty()) {
    dissolve(*all.begin());
    return true;
  }
  auto rings = kernel.getOps<sm::ChannelOp>();
  if (rings.empty())
    return false;
  remarkLate((*rings.begin()).getFiller(), tooLarge("shared memory has no room"));
  dissolve(*rings.begin());
  return true;
}

class Budget {
public:
  explicit Budget(func::FuncOp kernel)
      : plan(kernel), room(sm::targetOf(kernel).sharedBytes), kernel(kernel) {}

  /// Gives each of `rings` another stage, if all fit.
  bool deepen(MutableArrayRef<sm::ChannelOp> rings) const {
    for (int step : {1, -1}) {
      for (sm::ChannelOp ring : rings)
        ring.setStages(ring.getStages() + step);
      if (plan.bytes() <= room)
        return step == 1;
    }
    return false;
  }

  /// The same, at the expense of store staging.
  void deepenAtAnyCost(MutableArrayRef<sm::ChannelOp> rings) const {
    auto stagings = llvm::to_vector(kernel.getOps<sm::StoreStagingOp>());
    auto slots = llvm::map_to_vector(stagings, [](sm::StoreStagingOp op) { return op.getSlots(); });
    for (uint64_t most : {2, 1, 0}) {
      for (auto [staging, had] : llvm::zip_equal(stagings, slots))
        staging.setSlots(std::min(had, most));
      if (!deepen(rings))
        continue;
      for (sm::StoreStagingOp staging : stagings)
        if (!most)
          dissolve(staging);
      return;
    }
    for (auto [staging, had] : llvm::zip_equal(stagings, slots))
      staging.setSlots(had);
  }

  SharedPlan plan;
  int64_t room;

private:
  mutable func::FuncOp kernel;
};

/// Gives the innermost rings, unless a hint has settled them.
SmallVector<sm::ChannelOp> chooseStages(func::FuncOp kernel, Budget &budget) {
  std::map<int, SmallVector<sm::ChannelOp>, std::greater<>> byDepth;
  for (sm::ChannelOp ring : kernel.getOps<sm::ChannelOp>())
    if (int depth = loopDepthOf(ring))
      byDepth[depth].push_back(ring);
  std::optional<int> hint = hintOf(kernel, "stages", 1, maxStages);
  bool isStream = !byDepth.empty() && !multiplies(kernel) &&
                  byDepth.begin()->second[0].getEngine() == sm::Engine::Pipeline;
  // A persistent block has its multiprocessor's memory to itself.
  uint64_t wanted =
      hint.value_or(isStream ? sm::streamStages : defaultStages + kernel->hasAttr(persistentName));
  if (!byDepth.empty() && wanted > 1) {
    SmallVector<sm::ChannelOp> &innermost = byDepth.begin()->second;
    for (auto &[depth, rings] : byDepth)
      if (&rings == &innermost && loopAround(rings[0].getFiller()))
        budget.deepenAtAnyCost(rings);
      else
        budget.deepen(rings);
    // Four warps cannot keep a multiprocessor busy, so they leave room for more blocks.
    if (!hint && isStream)
      budget.room = std::min(budget.room, sm::streamBytesEach * sm::numWarpsOf(kernel));
    else if (!hint && !sm::targetOf(kernel).code.hasWgmma &&
             sm::numWarpsOf(kernel) <= sm::warpsPerGroup)
      budget.room /= 2;
    while (innermost[0].getStages() < wanted && budget.deepen(innermost)) {
    }
    if (hint && innermost[0].getStages() < wanted)
      emitWarning(kernel.getLoc())
          << "the hint `stages = " << wanted << "` does not fit in shared memory; using "
          << innermost[0].getStages();
  }
  auto all = llvm::to_vector(kernel.getOps<sm::ChannelOp>());
  for (sm::ChannelOp ring : llvm::reverse(all))
    if (ring.getStages() == 1)
      remarkLate(ring.getFiller(), hint == 1
                                       ? Cause{"the hint `stages` is 1"}
                                       : tooLarge("shared memory has no room for a second tile"));
  return byDepth.empty() || hint ? SmallVector<sm::ChannelOp>() : byDepth.begin()->second;
}

/// It takes no room from another block.
void chooseSlots(func::FuncOp kernel, const SharedPlan &plan) {
  const sm::Target &target = sm::targetOf(kernel);
  int blocks = target.blocksWith(plan.bytes());
  for (sm::StoreStagingOp staging : kernel.getOps<sm::StoreStagingOp>()) {
    int64_t slabs = 0;
    for (Operation *send : staging->getUsers())
      slabs = cast<sm::SendOp>(send).getNumSlabs();
    // Slots must divide the slabs, so that each send starts on the first.
    for (int64_t slots = staging.getSlots(); slabs > slots && slabs % (2 * slots) == 0;
         slots *= 2) {
      staging.setSlots(2 * slots);
      if (target.blocksWith(plan.bytes()) < blocks) {
        staging.setSlots(slots);
        break;
      }
    }
  }
}

struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Budget budget(kernel);
    for (; budget.plan.bytes() > budget.room; budget = Budget(kernel))
      if (!dissolveOne(kernel)) {
        refuseForSharedMemory(kernel, budget.plan.bytes());
        return signalPassFailure();
      }
    SmallVector<sm::ChannelOp> innermost = chooseStages(kernel, budget);
    chooseSlots(kernel, budget.plan);
    if (!innermost.empty() && kernel->hasAttr(persistentName) &&
        sm::targetOf(kernel).blocksWith(budget.plan.bytes()) == 1)
      while (innermost[0].getStages() < mostSpareStages && budget.deepen(innermost)) {
      }
    budget.plan.apply();
  }
};

} // namespace
} // namespace tilec
