//===- PrefetchLoads.cpp - Read small tiles an iteration early ------------===//
//
// A loop of products has too few warps to hide a load behind others. A scalar or a
// small tile, such as a block's scales or a page's number, is not worth a ring, so
// it comes ahead in registers:
//
//   for i { ...; x = load s[i]; use x }
//     =>  x = load s[0]; for i { next = load s[i + 1]; ...; use x; x = next }
//
// The last load is wasted, and like any other stays inside its tensor.
//
// Skips: a tensor that the kernel writes; a load under a condition; a subscript that
//        is carried, or is itself loaded in the loop.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PREFETCHLOADS
#include "passes/Passes.h.inc"

namespace {

/// Of a thread, for all the loads of one loop.
constexpr int64_t mostRegisters = 8;

/// The ops of `loop` that `load` needs, and then `load`; or none, if it cannot run ahead.
SmallVector<Operation *> sliceOf(tile::LoadOp load, scf::ForOp loop) {
  if (!isConstant(load.getView()) || !fitsAheadInRegisters(load))
    return {};
  SetVector<Operation *> sources = sourcesOf(load->getOperands());
  SmallVector<Operation *> slice;
  for (Operation &op : *loop.getBody())
    if (sources.contains(&op))
      slice.push_back(&op);
  if (sources.contains(loop) || llvm::any_of(slice, [](Operation *op) {
        return op->getNumRegions() || !isMemoryEffectFree(op);
      }))
    return {};
  slice.push_back(load);
  return slice;
}

void prefetch(scf::ForOp loop) {
  SmallVector<SmallVector<Operation *>> slices;
  int64_t registers = 0;
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>()) {
    SmallVector<Operation *> slice = sliceOf(load, loop);
    registers += slice.empty() ? 0 : registersOf(load);
    if (!slice.empty() && registers <= mostRegisters)
      slices.push_back(slice);
  }
  if (slices.empty())
    return;

  IRRewriter b(loop);
  auto loadAt = [&](Value counter) {
    IRMapping copies;
    copies.map(loop.getInductionVar(), counter);
    return llvm::map_to_vector(slices, [&](ArrayRef<Operation *> slice) {
      for (Operation *op : slice)
        if (!copies.contains(op))
          b.clone(*op, copies);
      return copies.lookup(Value(slice.back()->getResult(0)));
    });
  };
  SmallVector<Value> first = loadAt(loop.getLowerBound());
  b.setInsertionPointToStart(loop.getBody());
  // While the old value is in use, ptxas copies the new one as soon as it can, and waits for it. If
  // an iteration starts with products that need neither, those hide a load at the end of the last.
  if (auto products = loop.getOps<sm::WgmmaOp>();
      !products.empty() && llvm::all_of(products, [](sm::WgmmaOp each) {
        return isa<sm::BufferType>(each.getLhs().getType()) && isZero(each.getAcc());
      }))
    b.setInsertionPoint(loop.getBody()->getTerminator());
  SmallVector<Value> next =
      loadAt(arith::AddIOp::create(b, loop.getLoc(), loop.getInductionVar(), loop.getStep()));
  auto carry = [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
    for (auto [slice, value] : llvm::zip_equal(slices, carried))
      slice.back()->getResult(0).replaceAllUsesWith(value);
    return next;
  };
  (void)loop.replaceWithAdditionalYields(b, first, /*replaceInitOperandUsesInLoop=*/false, carry);
}

struct PrefetchLoads : impl::PrefetchLoadsBase<PrefetchLoads> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
    SetVector<Operation *> loops;
    getOperation().walk([&](Operation *op) {
      auto copy = dyn_cast<sm::CopyOp>(op);
      if (isa<sm::WgmmaOp, sm::MmaOp>(op) || (copy && copy.getEngine() != sm::Engine::Threads))
        loops.insert(loopAround(op));
    });
    for (Operation *loop : loops)
      if (auto counted = dyn_cast_if_present<scf::ForOp>(loop))
        prefetch(counted);
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace tilec
