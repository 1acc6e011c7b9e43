//===- SelectOthers.cpp - Apply the `other` of a load afterwards ----------===//
//
// A copy fills in only zeros. So in a loop of products, where a load should come ahead:
//
//   load x[window] mask m other y  =>  where(m & inside x, load x[window], y)
//
// Skips: a gather; a tensor that the kernel writes, of which it may read no more.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SELECTOTHERS
#include "passes/Passes.h.inc"

namespace {

void selectAfter(tile::LoadOp load) {
  Access access(load);
  ImplicitLocOpBuilder b(load.getLoc(), load->getNextNode());
  Type type = tile::typeOf(access.shape, b.getI1Type());
  Value passes = load.getMask();
  auto require = [&](int axis, int64_t slope, Value bound) {
    SmallVector<int64_t> slopes(access.shape.size());
    if (axis >= 0)
      slopes[axis] = slope;
    Value holds = tile::BelowOp::create(b, type, bound, slopes);
    passes = passes ? arith::AndIOp::create(b, passes, holds) : holds;
  };
  ValueRange extents = access.view.getDefiningOp<tile::ViewOp>().getExtents();
  for (auto [start, axis, extent] : llvm::zip_equal(access.indices, access.window, extents)) {
    require(axis, 1, arith::SubIOp::create(b, extent, start));
    if (!isNonNegative(start))
      require(axis, -1, arith::AddIOp::create(b, start, arith::ConstantIntOp::create(b, 1, 64)));
  }
  auto select = arith::SelectOp::create(b, passes, load, load.getOther());
  load.getResult().replaceAllUsesExcept(select, select);
  load.getMaskMutable().clear();
  load.getOtherMutable().clear();
}

struct SelectOthers : impl::SelectOthersBase<SelectOthers> {
  void runOnOperation() override {
    DenseSet<Operation *> loops;
    getOperation().walk([&](tile::DotOp dot) { loops.insert(loopAround(dot)); });
    loops.erase(nullptr);
    getOperation().walk([&](tile::LoadOp load) {
      if (load.getOther() && isa<TensorType>(load.getType()) && loops.contains(loopAround(load)) &&
          Access(load).isWindow() && isConstant(load.getView()))
        selectAfter(load);
    });
  }
};

} // namespace
} // namespace tilec
