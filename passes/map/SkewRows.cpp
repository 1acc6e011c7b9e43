//===- SkewRows.cpp - Cut a misaligned row where memory's lines begin -----===//
//
// A row of odd length starts anywhere, so its elements would move singly. But if no
// op cares where in a tile an element stands, every window may start a little before
// the row, on a line of memory. The tile only trades padding at its end for some at
// its start, and all but two of its vectors are whole:
//
//   load x[i, 0 + arange(L)]  =>  s = skew x[i, 0]; load x[i, s + arange(L)]
//
// The first access decides. Each vector still tests its address, since another tensor
// may be out of step, or the row may leave no room.
//
// Skips: rows that are known to be aligned; short tiles, which often have no room.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SKEWROWS
#include "passes/Passes.h.inc"

namespace {

bool hasTiles(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

Value rowLengthOf(const Access &access) {
  return access.view.getDefiningOp<tile::ViewOp>().getExtents()[factsOf(access.view).unitAxis];
}

bool isMisalignedRow(const Access &access) {
  manifest::TensorFacts facts = factsOf(access.view);
  return access.isWindow() && access.shape.size() == 1 && access.contiguousAxis() == 0 &&
         !facts.aligned && getConstantIntValue(access.indices[facts.unitAxis]) == 0;
}

/// The loads and stores of tiles, if they are whole rows of one length and nothing else has places.
SmallVector<Operation *> rowsOf(func::FuncOp kernel) {
  SmallVector<Operation *> rows;
  WalkResult result = kernel.walk([&](Operation *op) {
    if (!hasTiles(op) || op->hasTrait<OpTrait::Elementwise>() ||
        isa<tile::SplatOp, tile::ReduceOp>(op))
      return WalkResult::advance();
    if (!isa<tile::LoadOp, tile::StoreOp>(op) || !isMisalignedRow(Access(op)))
      return WalkResult::interrupt();
    rows.push_back(op);
    Access first(rows[0]), access(op);
    return WalkResult(success(op->getBlock() == rows[0]->getBlock() &&
                              access.shape == first.shape &&
                              rowLengthOf(access) == rowLengthOf(first)));
  });
  return result.wasInterrupted() ? SmallVector<Operation *>() : rows;
}

struct SkewRows : impl::SkewRowsBase<SkewRows> {
  void runOnOperation() override {
    SmallVector<Operation *> rows = rowsOf(getOperation());
    if (rows.empty())
      return;
    Access first(rows[0]);
    int64_t known = getConstantIntValue(rowLengthOf(first)).value_or(0);
    if (first.shape[0] <= sm::longestRowInABlock || known + sm::lineBytes > first.shape[0])
      return;
    ImplicitLocOpBuilder b(rows[0]->getLoc(), rows[0]);
    Value room = arith::SubIOp::create(b, arith::ConstantIntOp::create(b, first.shape[0], 64),
                                       rowLengthOf(first));
    Value start = sm::SkewOp::create(b, b.getI64Type(), first.view, first.indices, room);
    for (Operation *op : rows) {
      auto load = dyn_cast<tile::LoadOp>(op);
      MutableOperandRange indices =
          load ? load.getIndicesMutable() : cast<tile::StoreOp>(op).getIndicesMutable();
      indices[factsOf(Access(op).view).unitAxis].set(start);
    }
  }
};

} // namespace
} // namespace tilec
