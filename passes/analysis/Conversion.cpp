//===- Conversion.cpp - An operand that is a function of one loaded tile --===//
#include "passes/analysis/Conversion.h"

#include "passes/analysis/Elements.h"
#include "passes/analysis/ProductOperand.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {

/// The movers have few registers.
constexpr int mostOps = 24;

static bool isUniform(Value value) {
  while (sourceAxesOf(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return !isa<TensorType>(value.getType()) || value.getDefiningOp<tile::SplatOp>() ||
         splatConstantOf(value);
}

static bool isLight(Operation *op) {
  return isa<arith::ArithDialect, sm::SmDialect>(op->getDialect()) &&
         !isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::RemSIOp, arith::RemUIOp,
              arith::DivFOp, arith::RemFOp>(op);
}

bool Conversion::collect(Value value) {
  Operation *op = value.getDefiningOp();
  if (isUniform(value) || ops.contains(op))
    return true;
  if (!op || !op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1 ||
      !(isLight(op) || isa<math::FmaOp>(op)))
    return value == (leaf = leaf ? leaf : value);
  return ++depth <= mostOps &&
         llvm::all_of(op->getOperands(), [&](Value operand) { return collect(operand); }) &&
         ops.insert(op);
}

std::optional<Conversion> Conversion::of(Value tile) {
  Conversion found;
  if (!found.collect(tile) || !found.leaf || found.ops.empty())
    return std::nullopt;
  std::optional<Transfer> raw = Transfer::of(untransposed(found.leaf, found.transposed));
  if (!raw)
    return std::nullopt;
  found.raw = *raw;
  return found;
}

void Conversion::buildFunction(Region &function) const {
  Block &body = function.emplaceBlock();
  OpBuilder b(leaf.getContext());
  b.setInsertionPointToEnd(&body);
  Elements uniforms(&body);
  Position corner(tile::shapeOf(leaf.getType()).size());
  IRMapping scalars;
  scalars.map(leaf, body.addArgument(getElementTypeOrSelf(leaf), leaf.getLoc()));
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      if (!scalars.contains(operand))
        scalars.map(operand, uniforms.at(operand, corner));
    b.clone(*op, scalars)->getResult(0).setType(getElementTypeOrSelf(op->getResult(0)));
  }
  sm::YieldOp::create(b, leaf.getLoc(), scalars.lookup(ops.back()->getResult(0)));
}

} // namespace tilec
