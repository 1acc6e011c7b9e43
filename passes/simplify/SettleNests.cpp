//===- SettleNests.cpp - Canonicalise a deep nest one region at a time ----===//
//
// Each early exit puts the rest of its kernel a region deeper. After a rewrite,
// the canonicaliser asks of every enclosing op whether it is dead, which reads
// the whole nest: the cube of its length, in all. The same rewrites within one
// region's scope ask nothing of those, and leave the canonicaliser little to do.
//
// Skips: a kernel that is not deeply nested.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SETTLENESTS
#include "passes/Passes.h.inc"

namespace {

constexpr int shallowDepth = 16;

bool isDeeperThan(Region &region, int depth) {
  return depth == 0 || llvm::any_of(region.getOps(), [&](Operation &op) {
           return llvm::any_of(op.getRegions(),
                               [&](Region &inner) { return isDeeperThan(inner, depth - 1); });
         });
}

void rewriteOwnOps(Region &region, const FrozenRewritePatternSet &patterns) {
  GreedyRewriteConfig config;
  config.setScope(&region).setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
  // Whatever is left undone, the canonicaliser does.
  (void)applyOpPatternsGreedily(llvm::to_vector(llvm::make_pointer_range(region.getOps())),
                                patterns, config);
}

/// An unused result makes dead code within, and what is dropped there makes more outside.
void settle(Region &region, const FrozenRewritePatternSet &patterns) {
  rewriteOwnOps(region, patterns);
  for (Operation &op : region.getOps())
    for (Region &inner : op.getRegions())
      settle(inner, patterns);
  rewriteOwnOps(region, patterns);
}

struct SettleNests : impl::SettleNestsBase<SettleNests> {
  void runOnOperation() override {
    Region &body = getOperation().getBody();
    if (!isDeeperThan(body, shallowDepth))
      return markAllAnalysesPreserved();
    RewritePatternSet patterns(&getContext());
    for (RegisteredOperationName name : getContext().getRegisteredOperations())
      name.getCanonicalizationPatterns(patterns, &getContext());
    settle(body, std::move(patterns));
  }
};

} // namespace
} // namespace tilec
