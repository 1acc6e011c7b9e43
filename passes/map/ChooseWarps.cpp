//===- ChooseWarps.cpp - Decide how many warps hold the tiles -------------===//
//
// With tensor cores, the largest product decides: a warpgroup for each band of
// 64 rows, up to three. Otherwise the largest tile does: enough threads that
// their share fits in registers, and few enough that each has loads in flight.
//
// On Hopper, the warps that reduce a very long row are spread over a cluster of
// blocks. Every write to a buffer then goes to all of them, so a kernel that moves
// whole tiles through shared memory stays in one.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/TensorCores.h"
#include "target/Warps.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_CHOOSEWARPS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t largestAccumulatorInAGroup = 128 * 128;
/// Of all a kernel's products, in one thread.
constexpr int64_t mostSums = 192;
/// A tile that is never held whole counts as one of this many parts.
constexpr int64_t streamedParts = 4;

int groupsFor(RankedTensorType product) {
  int64_t columns = product.getShape().back();
  int64_t bands = llvm::divideCeilSigned(product.getNumElements() / columns, sm::wgmmaRows);
  if (bands == 1)
    return sm::wgmmaRows * columns > largestAccumulatorInAGroup ? 2 : 1;
  return bands == 3 ? 3 : 2;
}

/// Whether `op` gives a tile that only flows into a short reduction, and so is never held whole.
bool isStreamed(Operation *op) {
  while (op->hasOneUse() && (op->hasTrait<OpTrait::Elementwise>() || sourceAxesOf(op) ||
                             isa<tile::SplatOp, tile::IotaOp>(op))) {
    op = *op->user_begin();
    if (auto reduce = dyn_cast<tile::ReduceOp>(op))
      return reduce.getSource().getType().getDimSize(reduce.getAxis()) <= sm::warpSize;
  }
  return false;
}

struct Survey : sm::TileSurvey {
  explicit Survey(func::FuncOp kernel) {
    kernel.walk([&](Operation *op) {
      if (auto reduce = dyn_cast<tile::ReduceOp>(op))
        longestRow =
            std::max(longestRow, reduce.getSource().getType().getDimSize(reduce.getAxis()));
      multiplies |= isa<tile::DotOp>(op);
      exchanges |=
          isa<tile::GatherOp, tile::ScanOp>(op) || (isa<tile::ReshapeOp>(op) && !sourceAxesOf(op));
      for (Type type : op->getResultTypes())
        if (int64_t count = llvm::product_of(tile::shapeOf(type)); count > largest)
          largest = std::max(largest, isStreamed(op) ? count / streamedParts : count);
    });
  }
};

int warpsForTensorCores(func::FuncOp kernel, ArrayRef<tile::DotOp> products) {
  if (auto hint = hintOf(kernel, "warps", sm::warpsPerGroup, sm::maxGroups * sm::warpsPerGroup)) {
    int warps = llvm::alignTo(*hint, sm::warpsPerGroup);
    if (warps != *hint)
      emitWarning(kernel.getLoc()) << "tensor cores take warps in fours; using " << warps;
    return warps;
  }
  // With `mma.sync` each warp reads the operands for itself, so fewer warps read less.
  int64_t sums = 0;
  for (tile::DotOp dot : products)
    sums += dot.getType().getNumElements();
  if (!sm::targetOf(kernel).code.hasWgmma && sums <= mostSums * sm::warpsPerGroup * sm::warpSize)
    return sm::warpsPerGroup;
  tile::DotOp largest = *llvm::max_element(products, [](tile::DotOp a, tile::DotOp b) {
    return a.getType().getNumElements() < b.getType().getNumElements();
  });
  return groupsFor(largest.getType()) * sm::warpsPerGroup;
}

struct ChooseWarps : impl::ChooseWarpsBase<ChooseWarps> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Survey survey(kernel);
    int most = survey.multiplies ? 1 : sm::targetOf(kernel).code.maxCluster;
    int cluster = hintOf(kernel, "cluster", 1, most).value_or(survey.cluster(most));
    SmallVector<tile::DotOp> products = tensorCoreProductsOf(kernel);
    int warps = products.empty()
                    ? hintOf(kernel, "warps", 1, sm::maxWarps).value_or(survey.warpsInEach(cluster))
                    : warpsForTensorCores(kernel, products);
    Builder b(kernel);
    kernel->setAttr(sm::warpsName, b.getI32IntegerAttr(warps * cluster));
    if (cluster > 1)
      kernel->setAttr(sm::clusterName, b.getI32IntegerAttr(cluster));
  }
};

} // namespace
} // namespace tilec
