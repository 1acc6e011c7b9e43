//===- GuardMasks.cpp - Apply a mask only to the blocks that it cuts ------===//
//
// A mask made of affine masks is all true, or all false, if it is so at the right
// corner of the tile. That is a scalar test, so most blocks skip the mask:
//
//   where(mask, x, fill)  =>  x if <mask is all true> else where(mask, x, fill)
//
// A branch, unlike a second copy of the loop, serves a mask on either end, or
// both, and keeps one body for ptxas and one ring for each operand.
//
// Skips: small tiles; a mask that is in no loop; a choice between two constants, which
//        as a branch's result would take a whole tile of registers.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/AffineMasks.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_GUARDMASKS
#include "passes/Passes.h.inc"

namespace {

void guard(arith::SelectOp select) {
  if (!isWorthGuarding(select) ||
      (splatConstantOf(select.getTrueValue()) && splatConstantOf(select.getFalseValue())))
    return;
  SmallVector<Operation *> maskOps = affinePartsOf(select.getCondition());
  // The common side is the one that is not a constant fill.
  bool common = !splatConstantOf(select.getTrueValue());
  ImplicitLocOpBuilder b(select.getLoc(), select);
  auto branch = scf::IfOp::create(b, select.getType(), buildIsAll(b, select.getCondition(), common),
                                  /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, common ? select.getTrueValue() : select.getFalseValue());
  b.setInsertionPointToStart(branch.elseBlock());
  IRMapping copies;
  for (Operation *op : maskOps)
    b.clone(*op, copies);
  scf::YieldOp::create(b, b.clone(*select, copies)->getResults());
  select->replaceAllUsesWith(branch);
  select.erase();
  // Left in place, the first mask would absorb its copy under CSE.
  SetVector<Operation *> originals(llvm::from_range, maskOps);
  for (Operation *op : llvm::reverse(originals))
    if (op->use_empty())
      op->erase();
}

struct GuardMasks : impl::GuardMasksBase<GuardMasks> {
  void runOnOperation() override { getOperation().walk(guard); }
};

} // namespace
} // namespace tilec
