//===- Scans.cpp - Verifies a scan, and spells it out in other ops --------===//
//
// Each step combines every element with the one `distance` before it, and then
// doubles the distance, so the operands always stand in their first order:
//
//   a b c d e  =>  a ab bc cd de  =>  a ab abc abcd bcde  =>  a ab abc abcd abcde
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult ScanOp::verifyRegions() {
  if (getSources().empty() || !llvm::equal(getSources().getTypes(), getResultTypes()))
    return emitOpError("needs at least one source, and a result of each one's type");
  ArrayRef<int64_t> shape = shapeOf(getType(0));
  if (getAxis() >= shape.size())
    return emitOpError("axis is not one of the sources'");
  SmallVector<Type> elements;
  for (Type type : getResultTypes()) {
    if (shapeOf(type) != shape)
      return emitOpError("needs sources of one shape");
    elements.push_back(getElementTypeOrSelf(type));
  }
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (!yield || !llvm::equal(yield.getValues().getTypes(), elements) ||
      !llvm::equal(getBody()->getArgumentTypes(), llvm::concat<Type>(elements, elements)))
    return emitOpError("needs `combine` to take two elements of each source, and to yield one");
  for (Operation &op : getBody()->without_terminator())
    if (!isa<arith::ConstantOp>(op) && !op.hasTrait<OpTrait::Elementwise>())
      return emitOpError("cannot combine with ") << op.getName();
  return success();
}

SmallVector<Value> combine(ImplicitLocOpBuilder &builder, ScanOp scan, ValueRange earlier,
                           ValueRange later) {
  auto tile = dyn_cast<RankedTensorType>(earlier[0].getType());
  Block &body = *scan.getBody();
  IRMapping mapping;
  mapping.map(body.getArguments().take_front(earlier.size()), earlier);
  mapping.map(body.getArguments().take_back(later.size()), later);
  for (Operation &op : body.without_terminator()) {
    Operation *copy = builder.clone(op, mapping);
    if (!tile)
      continue;
    for (auto [old, result] : llvm::zip_equal(op.getResults(), copy->getResults())) {
      Type type = tile.clone(result.getType());
      if (isa<arith::ConstantOp>(op))
        mapping.map(old, SplatOp::create(builder, type, result));
      else
        result.setType(type);
    }
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookup(value); });
}

SmallVector<Value> scanTiles(ImplicitLocOpBuilder &builder, ScanOp scan, ValueRange tiles,
                             int axis) {
  SmallVector<Value> values(tiles);
  ArrayRef<int64_t> shape = shapeOf(tiles[0].getType());
  Type indexType = typeOf(shape, builder.getI64Type());
  auto constant = [&](int64_t number) -> Value {
    return SplatOp::create(builder, indexType, arith::ConstantIntOp::create(builder, number, 64));
  };
  SmallVector<Value> indices;
  for (uint32_t each = 0; each < shape.size(); ++each)
    indices.push_back(IotaOp::create(builder, indexType, each));
  Value positions = indices[axis];
  for (int64_t distance = 1; distance < shape[axis]; distance *= 2) {
    Value inside;
    if (scan.getReverse()) {
      indices[axis] = arith::AddIOp::create(builder, positions, constant(distance));
      inside = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, indices[axis],
                                     constant(shape[axis]));
    } else {
      indices[axis] = arith::SubIOp::create(builder, positions, constant(distance));
      inside =
          arith::CmpIOp::create(builder, arith::CmpIPredicate::sge, indices[axis], constant(0));
    }
    SmallVector<Value> earlier;
    for (Value value : values)
      earlier.push_back(GatherOp::create(builder, value.getType(), value, indices));
    SmallVector<Value> combined = combine(builder, scan, earlier, values);
    for (auto [value, next] : llvm::zip_equal(values, combined))
      value = arith::SelectOp::create(builder, inside, next, value);
  }
  return values;
}

} // namespace tilec::tile
