//===- ChooseWarps.cpp - Decide how many warps hold the tiles -------------===//
//
// With tensor cores, the largest product decides: a warpgroup for each band of
// 64 rows, up to three. Otherwise the largest tile does: enough threads that
// their share fits in registers, and few enough that each has loads in flight.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/TensorCores.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_CHOOSEWARPS
#include "passes/Passes.h.inc"

namespace {

/// With a producer beside them, more would leave too few registers for an accumulator.
constexpr int maxGroups = 4;
constexpr int64_t largestAccumulatorInAGroup = 128 * 128;

int groupsFor(RankedTensorType product) {
  int64_t columns = product.getShape().back();
  int64_t bands = llvm::divideCeilSigned(product.getNumElements() / columns, sm::wgmmaRows);
  if (bands == 1)
    return sm::wgmmaRows * columns > largestAccumulatorInAGroup ? 2 : 1;
  return bands == 3 ? 3 : 2;
}

int warpsFor(int64_t elements, bool reduces) {
  int warps = 1;
  // Each limit is on the elements of one thread. Warps that reduce together wait for each other.
  auto limit = [&] { return warps < 4 && !reduces ? 8 : warps < 8 ? 32 : 64; };
  while (warps < sm::maxWarps && elements > limit() * warps * sm::warpSize)
    warps *= 2;
  return warps;
}

int chooseWarps(func::FuncOp kernel) {
  SmallVector<tile::DotOp> products = tensorCoreProductsOf(kernel);
  if (products.empty()) {
    int64_t largest = 1;
    bool reduces = false;
    kernel.walk([&](Operation *op) {
      reduces |= isa<tile::ReduceOp>(op);
      for (Type type : op->getResultTypes())
        largest = std::max(largest, llvm::product_of(tile::shapeOf(type)));
    });
    return hintOf(kernel, "warps", 1, sm::maxWarps).value_or(warpsFor(largest, reduces));
  }
  if (auto hint = hintOf(kernel, "warps", sm::warpsPerGroup, maxGroups * sm::warpsPerGroup)) {
    int warps = llvm::alignTo(*hint, sm::warpsPerGroup);
    if (warps != *hint)
      emitWarning(kernel.getLoc()) << "tensor cores take warps in fours; using " << warps;
    return warps;
  }
  tile::DotOp largest = *llvm::max_element(products, [](tile::DotOp a, tile::DotOp b) {
    return a.getType().getNumElements() < b.getType().getNumElements();
  });
  return groupsFor(largest.getType()) * sm::warpsPerGroup;
}

struct ChooseWarps : impl::ChooseWarpsBase<ChooseWarps> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    kernel->setAttr(sm::warpsName, Builder(kernel).getI32IntegerAttr(chooseWarps(kernel)));
  }
};

} // namespace
} // namespace tilec
