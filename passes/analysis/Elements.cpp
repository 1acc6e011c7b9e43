//===- Elements.cpp - One element of a tile, as scalar ops ----------------===//
#include "passes/analysis/Elements.h"

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec {

/// It bounds the recursion.
constexpr int maxDepth = 200;

ImplicitLocOpBuilder Elements::builderFor(Operation *op) const {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (home)
    b.setInsertionPointToEnd(home);
  return b;
}

Value Elements::at(Value tile, const Position &position) {
  if (!isa<TensorType>(tile.getType()))
    return tile;
  SmallVector<void *, 4> key{tile.getAsOpaquePointer()};
  for (Value coordinate : position)
    key.push_back(coordinate.getAsOpaquePointer());
  auto [place, isNew] = known.try_emplace(key);
  if (Operation *op = tile.getDefiningOp(); isNew && op && op->getNumResults() == 1) {
    place->second = ++depth < maxDepth ? build(op, position) : Value();
    --depth;
  }
  return place->second;
}

Value Elements::weigh(Operation *op, const Position &position, ArrayRef<int64_t> weights) {
  ImplicitLocOpBuilder b = builderFor(op);
  Value sum = arith::ConstantIntOp::create(b, 0, 64);
  for (auto [coordinate, weight] : llvm::zip_equal(position, weights))
    if (coordinate && weight) {
      Value factor = arith::ConstantIntOp::create(b, weight, 64);
      sum = b.createOrFold<arith::AddIOp>(b.createOrFold<arith::MulIOp>(coordinate, factor), sum);
    }
  return sum;
}

Position Elements::inSourceOf(Operation *op, const Position &position) {
  ArrayRef<int64_t> shape = tile::shapeOf(op->getOperand(0).getType());
  Position source(shape.size());
  if (auto axes = sourceAxesOf(op)) {
    for (auto [axis, coordinate] : llvm::zip_equal(*axes, position))
      if (axis >= 0)
        source[axis] = coordinate;
    return source;
  }
  if (llvm::all_of(position, [](Value coordinate) { return !coordinate; }))
    return source;
  Value rest = weigh(op, position, computeStrides(tile::shapeOf(op->getResultTypes()[0])));
  ImplicitLocOpBuilder b = builderFor(op);
  for (auto [coordinate, extent] : llvm::reverse(llvm::zip_equal(source, shape))) {
    Value count = arith::ConstantIntOp::create(b, extent, 64);
    coordinate = b.createOrFold<arith::RemUIOp>(rest, count);
    rest = b.createOrFold<arith::DivUIOp>(rest, count);
  }
  return source;
}

Value Elements::build(Operation *op, const Position &position) {
  ImplicitLocOpBuilder b = builderFor(op);
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (isa<tile::SplatOp, sm::ConvertOp>(op))
    return at(op->getOperand(0), position);
  if (isa<tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp>(op))
    return at(op->getOperand(0), inSourceOf(op, position));
  if (TypedAttr constant = splatConstantOf(op->getResult(0)))
    return arith::ConstantOp::create(b, constant);
  if (auto iota = dyn_cast<tile::IotaOp>(op)) {
    Value coordinate = position[iota.getAxis()];
    if (!coordinate)
      return arith::ConstantIntOp::create(b, element, 0);
    return element.isInteger(64) ? coordinate : arith::TruncIOp::create(b, element, coordinate);
  }
  if (auto below = dyn_cast<tile::BelowOp>(op)) {
    Value height = weigh(op, position, below.getSlopes());
    return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, height, below.getBound());
  }

  auto load = dyn_cast<tile::LoadOp>(op);
  if (load ? !isConstant(load.getView())
           : !isa<arith::ArithDialect>(op->getDialect()) || !element.isInteger())
    return {};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(at(operand, position)))
      return {};
  if (load && load.getWindow())
    for (auto [index, axis] :
         llvm::zip(llvm::drop_begin(operands), load.getWindowAttr().asArrayRef()))
      if (axis >= 0 && position[axis])
        index = b.createOrFold<arith::AddIOp>(index, position[axis]);
  Operation *scalar = b.clone(*op);
  scalar->setOperands(operands);
  scalar->getResult(0).setType(element);
  if (load)
    cast<tile::LoadOp>(scalar).removeWindowAttr();
  SmallVector<Value> folded;
  b.setInsertionPoint(scalar);
  if (failed(b.tryFold(scalar, folded)) || folded.empty())
    return scalar->getResult(0);
  scalar->erase();
  return folded[0];
}

} // namespace tilec
