//===- AffineIndex.cpp - Index tiles as a scalar plus slopes --------------===//
#include "passes/analysis/AffineIndex.h"

#include "dialects/tile/TileDialect.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

constexpr int64_t maxReach = int64_t{1} << 29;

AffineIndices::AffineIndices(Operation *kernel) {
  kernel->walk([&](Operation *op) {
    auto type = op->getNumResults() == 1 ? dyn_cast<TensorType>(op->getResultTypes()[0]) : nullptr;
    if (!type || !type.getElementType().isInteger(64))
      return;
    std::optional<AffineIndex> index = derive(op);
    if (!index)
      return;
    double reach = 0;
    for (auto [slope, extent] : llvm::zip(index->slopes, type.getShape())) {
      slope = extent == 1 ? 0 : slope;
      reach += std::abs(static_cast<double>(slope)) * extent;
    }
    if (reach < maxReach)
      known[op->getResult(0)] = *index;
  });
}

std::optional<AffineIndex> AffineIndices::derive(Operation *op) const {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  AffineIndex index{{}, sm::Coordinates(tile::shapeOf(op->getResultTypes()[0]).size(), 0)};
  if (auto splat = dyn_cast<tile::SplatOp>(op))
    return AffineIndex{splat.getSource(), index.slopes};
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return AffineIndex{arith::ConstantIntOp::create(b, constant.getSExtValue(), 64), index.slopes};
  if (auto iota = dyn_cast<tile::IotaOp>(op)) {
    index.slopes[iota.getAxis()] = 1;
    return AffineIndex{arith::ConstantIntOp::create(b, 0, 64), index.slopes};
  }
  if (!llvm::all_of(op->getOperands(), [&](Value operand) { return of(operand); }))
    return std::nullopt;
  if (auto axes = sourceAxesOf(op)) {
    const AffineIndex *source = of(op->getOperand(0));
    for (auto [slope, axis] : llvm::zip(index.slopes, *axes))
      slope = axis < 0 ? 0 : source->slopes[axis];
    return AffineIndex{source->base, index.slopes};
  }
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;

  const AffineIndex *lhs = of(op->getOperand(0)), *rhs = of(op->getOperand(1));
  int64_t lhsFactor = 1, rhsFactor = isa<arith::SubIOp>(op) ? -1 : 1;
  if (isa<arith::MulIOp>(op)) {
    auto isFlat = [](const AffineIndex *side) {
      return llvm::all_of(side->slopes, [](int64_t slope) { return slope == 0; });
    };
    if (!isFlat(rhs))
      std::swap(lhs, rhs);
    APInt factor(64, 0);
    bool isKnown = matchPattern(rhs->base, m_ConstantInt(&factor)) && factor.isSignedIntN(30);
    if (!isFlat(rhs) || !(isKnown || isFlat(lhs)))
      return std::nullopt;
    lhsFactor = factor.getSExtValue();
  }
  for (auto [slope, left, right] : llvm::zip(index.slopes, lhs->slopes, rhs->slopes))
    slope = left * lhsFactor + right * rhsFactor;
  index.base = isa<arith::AddIOp>(op)   ? b.createOrFold<arith::AddIOp>(lhs->base, rhs->base)
               : isa<arith::SubIOp>(op) ? b.createOrFold<arith::SubIOp>(lhs->base, rhs->base)
                                        : b.createOrFold<arith::MulIOp>(lhs->base, rhs->base);
  return index;
}

} // namespace tilec
