//===- GuardMasks.cpp - Apply a mask only to the blocks that it cuts ------===//
//
// A mask made of affine masks is all true, or all false, if it is so at the right
// corner of the tile. That is a scalar test, so most blocks skip the mask:
//
//   where(mask, x, fill)  =>  x if <mask is all true> else where(mask, x, fill)
//
// Few blocks are cut by two masks, so behind that test each side of an `&` has its own.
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

/// The masks that are all true where `mask` is.
SmallVector<Value> conjunctsOf(Value mask) {
  auto both = mask.getDefiningOp<arith::AndIOp>();
  if (!both)
    return {mask};
  SmallVector<Value> all = conjunctsOf(both.getLhs());
  llvm::append_range(all, conjunctsOf(both.getRhs()));
  return all;
}

/// `where(mask, x, y)`, behind a test of whether `mask` is all `common`.
Value buildGuarded(ImplicitLocOpBuilder &b, Value mask, Value x, Value y, bool common) {
  auto branch =
      scf::IfOp::create(b, x.getType(), buildIsAll(b, mask, common), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, common ? x : y);
  b.setInsertionPointToStart(branch.elseBlock());
  if (SmallVector<Value> parts = conjunctsOf(mask); common && parts.size() > 1) {
    for (Value part : parts)
      x = buildGuarded(b, part, x, y, common);
  } else {
    IRMapping copies;
    for (Operation *op : affinePartsOf(mask))
      b.clone(*op, copies);
    x = arith::SelectOp::create(b, copies.lookup(mask), x, y);
  }
  scf::YieldOp::create(b, x);
  return branch.getResult(0);
}

void guard(arith::SelectOp select) {
  Value x = select.getTrueValue(), y = select.getFalseValue();
  if (!isWorthGuarding(select) || (splatConstantOf(x) && splatConstantOf(y)))
    return;
  SetVector<Operation *> originals(llvm::from_range, affinePartsOf(select.getCondition()));
  ImplicitLocOpBuilder b(select.getLoc(), select);
  // The common side is the one that is not a constant fill.
  select.replaceAllUsesWith(buildGuarded(b, select.getCondition(), x, y, !splatConstantOf(x)));
  select.erase();
  // Left in place, the first mask would absorb its copy under CSE.
  for (Operation *op : llvm::reverse(originals))
    if (op->use_empty())
      op->erase();
}

struct GuardMasks : impl::GuardMasksBase<GuardMasks> {
  void runOnOperation() override { getOperation().walk(guard); }
};

} // namespace
} // namespace tilec
