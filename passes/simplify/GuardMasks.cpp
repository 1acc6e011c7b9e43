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
// Skips: small tiles, where the branch would cost as much as it saves; a mask that
//        is in no loop, where its two arms would only double the registers.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_GUARDMASKS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t smallestGuardedTile = 2048;
constexpr size_t largestMask = 32;

/// Adds the ops that make `mask` to `ops`, operands first, if it is made of affine masks alone.
bool collectAffine(Value mask, SmallVector<Operation *> &ops, size_t depth = 0) {
  Operation *op = mask.getDefiningOp();
  if (!op || ops.size() + depth > largestMask)
    return false;
  bool isNot = isa<arith::XOrIOp>(op) && splatConstantOf(op->getOperand(1));
  if (isNot || isa<arith::AndIOp, arith::OrIOp>(op) || sourceAxesOf(op)) {
    for (Value operand : op->getOperands().drop_back(isNot))
      if (!collectAffine(operand, ops, depth + 1))
        return false;
  } else if (!isa<tile::BelowOp>(op)) {
    return false;
  }
  ops.push_back(op);
  return true;
}

/// A scalar that is true only if every element of `mask` is `wanted`.
Value buildIsAll(ImplicitLocOpBuilder &b, Value mask, bool wanted) {
  Operation *op = mask.getDefiningOp();
  if (auto affine = dyn_cast<tile::BelowOp>(op)) {
    int64_t corner = 0;
    for (auto [slope, extent] : llvm::zip(affine.getSlopes(), affine.getType().getShape()))
      corner += (slope > 0) == wanted ? slope * (extent - 1) : 0;
    return arith::CmpIOp::create(b, wanted ? arith::CmpIPredicate::slt : arith::CmpIPredicate::sge,
                                 arith::ConstantIntOp::create(b, corner, 64), affine.getBound());
  }
  bool flips = isa<arith::XOrIOp>(op) && !isZero(op->getOperand(1));
  Value first = buildIsAll(b, op->getOperand(0), wanted != flips);
  if (!isa<arith::AndIOp, arith::OrIOp>(op))
    return first;
  Value second = buildIsAll(b, op->getOperand(1), wanted);
  if (isa<arith::AndIOp>(op) == wanted)
    return arith::AndIOp::create(b, first, second);
  return arith::OrIOp::create(b, first, second);
}

void guard(arith::SelectOp select) {
  auto type = dyn_cast<TensorType>(select.getCondition().getType());
  SmallVector<Operation *> maskOps;
  if (!type || type.getNumElements() < smallestGuardedTile ||
      !select->getParentOfType<LoopLikeOpInterface>() ||
      !collectAffine(select.getCondition(), maskOps))
    return;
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
