//===- Tiles.cpp - Values whose axes have names ---------------------------===//
#include "fusion/emit/Tiles.h"

using namespace mlir;

namespace tilec::fusion {

Type TileBuilder::typeOf(ArrayRef<Term> axes, Type element) const {
  return tile::typeOf(llvm::map_to_vector(axes, [&](Term axis) { return schedule.tile(axis); }),
                      element);
}

Tile TileBuilder::constant(Term term) {
  return {arith::ConstantOp::create(*this, cast<TypedAttr>(term->attribute))};
}

Value TileBuilder::reshape(Value value, ArrayRef<int64_t> shape) {
  Type type = tile::typeOf(shape, getElementTypeOrSelf(value));
  return type == value.getType() ? value : tile::ReshapeOp::create(*this, type, value);
}

Value TileBuilder::spread(const Tile &tile, ArrayRef<Term> axes) {
  Value value = tile.value;
  Type element = getElementTypeOrSelf(value), type = typeOf(axes, element);
  if (ArrayRef(tile.axes) == axes)
    return value;
  if (tile.axes.empty())
    return tile::SplatOp::create(*this, type, value);
  Terms present;
  SmallVector<int> order;
  SmallVector<int64_t> shape;
  for (Term axis : axes) {
    const Term *found = llvm::find(tile.axes, axis);
    shape.push_back(found == tile.axes.end() ? 1 : schedule.tile(axis));
    if (found == tile.axes.end())
      continue;
    present.push_back(axis);
    order.push_back(found - tile.axes.begin());
  }
  if (present != tile.axes)
    value = tile::PermuteOp::create(*this, typeOf(present, element), value, order);
  value = reshape(value, shape);
  return value.getType() == type ? value : tile::BroadcastOp::create(*this, type, value);
}

Terms TileBuilder::unite(ArrayRef<Tile> tiles) {
  Terms axes;
  for (const Tile &tile : tiles)
    axes = tile.axes.size() > axes.size() ? tile.axes : axes;
  for (const Tile &tile : tiles)
    for (Term axis : tile.axes)
      if (!llvm::is_contained(axes, axis))
        axes.push_back(axis);
  return axes;
}

Terms TileBuilder::with(Terms axes, Term axis) const {
  if (schedule.tile(axis) > 1 && !llvm::is_contained(axes, axis))
    axes.push_back(axis);
  return axes;
}

Tile TileBuilder::reduce(arith::AtomicRMWKind kind, const Tile &tile, Term axis) {
  if (schedule.tile(axis) == 1)
    return tile;
  Terms axes = with(tile.axes, axis);
  Value source = spread(tile, axes);
  uint32_t place = llvm::find(axes, axis) - axes.begin();
  llvm::erase(axes, axis);
  return {tile::ReduceOp::create(*this, typeOf(axes, getElementTypeOrSelf(source)), kind, source,
                                 place),
          axes};
}

Tile TileBuilder::product(const Tile &left, const Tile &right, Term axis, Attribute format,
                          function_ref<Value(const Terms &)> addend) {
  Terms batch, rows, columns, depth = with({}, axis);
  for (Term each : unite({left, right}))
    if (each != axis)
      (!llvm::is_contained(right.axes, each)  ? rows
       : !llvm::is_contained(left.axes, each) ? columns
                                              : batch)
          .push_back(each);
  auto axesOf = [&](const Terms &first, const Terms &second) {
    return llvm::to_vector<4>(llvm::concat<const Term>(batch, first, second));
  };
  auto asMatrix = [&](Value value, const Terms &first, const Terms &second) -> Value {
    auto shape = llvm::map_to_vector(batch, [&](Term each) { return schedule.tile(each); });
    shape.append({schedule.elements(first), schedule.elements(second)});
    if (!isa<TensorType>(value.getType()))
      return tile::SplatOp::create(*this, tile::typeOf(shape, value.getType()), value);
    return reshape(value, shape);
  };
  Value a = asMatrix(spread(left, axesOf(rows, depth)), rows, depth);
  Value b = asMatrix(spread(right, axesOf(depth, columns)), depth, columns);
  Terms axes = axesOf(rows, columns);
  Value sum = addend(axes), matrix = asMatrix(sum, rows, columns);
  matrix =
      tile::DotOp::create(*this, matrix.getType(), a, b, matrix, cast_or_null<StringAttr>(format));
  if (axes.empty())
    return {
        tile::GatherOp::create(*this, sum.getType(), matrix, ValueRange{integer(0), integer(0)})};
  return {reshape(matrix, tile::shapeOf(sum.getType())), axes};
}

} // namespace tilec::fusion
