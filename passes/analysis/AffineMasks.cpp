//===- AffineMasks.cpp - Masks that a few scalar tests can settle ---------===//
#include "passes/analysis/AffineMasks.h"

#include "dialects/tile/TileDialect.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilec {

constexpr size_t largestMask = 32;

static bool collectAffine(Value mask, SmallVector<Operation *> &ops, size_t depth = 0) {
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

SmallVector<Operation *> affinePartsOf(Value mask) {
  SmallVector<Operation *> ops;
  return collectAffine(mask, ops) ? ops : SmallVector<Operation *>();
}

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

bool isWorthGuarding(arith::SelectOp select) {
  constexpr int64_t smallestTile = 2048;
  auto type = dyn_cast<TensorType>(select.getCondition().getType());
  return type && type.getNumElements() >= smallestTile &&
         select->getParentOfType<LoopLikeOpInterface>() &&
         !affinePartsOf(select.getCondition()).empty();
}

} // namespace tilec
