//===- Pipeline.cpp - Every pass, in order, and why -----------------------===//
#include "passes/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilec {
namespace {
#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"
} // namespace

void registerPasses() { registerTilePasses(); }

void buildPipeline(OpPassManager &kernel, Stage last) {
  auto tidy = [&] {
    kernel.addPass(createSettleNests());
    kernel.addPass(createCanonicalizerPass());
    kernel.addPass(createCSEPass());
  };
  // Before any folding, which would not saturate.
  kernel.addPass(createExpandF8());
  // Before CSE, which could merge two products and so hide that each has one user.
  kernel.addPass(createFoldProducts());
  tidy();
  // After CSE, since it counts uses, and before any pass that makes a second copy of a value.
  kernel.addPass(createChooseRounding());
  kernel.addPass(createCountLoops());
  kernel.addPass(createRewriteInductions());
  kernel.addPass(createFindWindows());
  // These need the ranges of `program_id`, which the grid pass replaces.
  kernel.addPass(createNarrowConversions());
  kernel.addPass(createNarrowMasks());
  kernel.addPass(createFoldOperands());
  // It compares affine masks with windows.
  kernel.addPass(createDropImpliedMasks());
  // By now an `other` of zero is gone.
  kernel.addPass(createSelectOthers());
  // Plain windows show which way each operand lies in memory.
  kernel.addPass(createOrientProducts());
  // Scales move across masks while those are still plain selects.
  kernel.addPass(createFoldScales());
  // An exponential has the first claim on a scale.
  kernel.addPass(createFuseMultiplies());
  kernel.addPass(createGuardMasks());
  tidy();
  if (last == Stage::Fused)
    return;

  // A persistent grid becomes an ordinary loop, so every later pass spans programs for free.
  kernel.addPass(createDistributeGrid());
  // It changes how wide an access is, and so the layouts.
  kernel.addPass(createSkewRows());
  // The warps fix how products are split, which fixes their buffers, which anchor the layouts.
  kernel.addPass(createChooseWarps());
  kernel.addPass(createStageOperands());
  kernel.addPass(createAssignLayouts());
  kernel.addPass(createDeferSums());
  kernel.addPass(createLowerExchanges());
  kernel.addPass(createCSEPass());
  if (last == Stage::Sm)
    return;

  kernel.addPass(createFormChannels());
  kernel.addPass(createStageStores());
  // Every buffer is known by now. What follows needs to know how many stages each ring got.
  kernel.addPass(createAllocateShared());
  kernel.addPass(createPipelineCopies());
  kernel.addPass(createScheduleLoops());
  // It takes its loop's turns away.
  kernel.addPass(createPaceStores());
  kernel.addPass(createPingPong());
  // The loops are scheduled by now, and the producer has yet to take its share.
  kernel.addPass(createPrefetchWindows());
  // By now each load has been asked for whole.
  kernel.addPass(createSplitEpilogue());
  kernel.addPass(createSpecializeWarps());
  // Each role has loops of its own by now, so what one of them carries hides nothing from another.
  kernel.addPass(createAwaitAhead());
  kernel.addPass(createPrefetchLoads());
  // These take only what the rings and the schedule have left over.
  kernel.addPass(createChooseResidency());
  kernel.addPass(createHoldOperands());
  // It gives a ring a second copy, which no earlier pass expects.
  kernel.addPass(createReadEarly());
  // Last, since it goes by addresses, and nothing may move an access afterwards.
  kernel.addPass(createPlaceBarriers());
}

} // namespace tilec
