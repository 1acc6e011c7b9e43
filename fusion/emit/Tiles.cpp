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
  if (type == value.getType())
    return value;
  if (auto splat = value.getDefiningOp<tile::SplatOp>())
    return tile::SplatOp::create(*this, type, splat.getOperand());
  return tile::ReshapeOp::create(*this, type, value);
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

Terms TileBuilder::bySides(Terms axes) const {
  for (const Terms *side : {&schedule.rows, &schedule.columns, &schedule.depth}) {
    Terms present =
        llvm::filter_to_vector<4>(*side, [&](Term a) { return llvm::is_contained(axes, a); });
    Terms sorted;
    size_t left = present.size();
    for (Term axis : axes) {
      if (!llvm::is_contained(present, axis))
        sorted.push_back(axis);
      else if (--left == 0)
        sorted.append(present);
    }
    axes = sorted;
  }
  return axes;
}

Tile TileBuilder::reduce(arith::AtomicRMWKind kind, const Tile &tile, ArrayRef<Term> along) {
  Terms axes = tile.axes;
  for (Term axis : along)
    axes = with(axes, axis);
  Value value = spread(tile, axes);
  // Outer axes lie in registers more often than in lanes, so they go first.
  for (uint32_t place = 0; place < axes.size();) {
    if (!llvm::is_contained(along, axes[place])) {
      ++place;
      continue;
    }
    axes.erase(axes.begin() + place);
    value = tile::ReduceOp::create(*this, typeOf(axes, getElementTypeOrSelf(value)), kind, value,
                                   place);
  }
  return {value, axes};
}

Tile TileBuilder::product(const Tile &left, const Tile &right, ArrayRef<Term> along,
                          Attribute format, Addend addend) {
  Terms batch, rows, columns, depth;
  for (Term axis : along)
    depth = with(depth, axis);
  depth = bySides(depth);
  for (Term each : bySides(unite({left, right})))
    if (!llvm::is_contained(along, each))
      (!llvm::is_contained(right.axes, each)  ? rows
       : !llvm::is_contained(left.axes, each) ? columns
                                              : batch)
          .push_back(each);
  auto axesOf = [&](const Terms &first, const Terms &second) {
    return llvm::to_vector<4>(llvm::concat<const Term>(batch, first, second));
  };
  auto matrixOf = [&](const Terms &first, const Terms &second) {
    auto shape = llvm::map_to_vector(batch, [&](Term each) { return schedule.tile(each); });
    shape.append({schedule.elements(first), schedule.elements(second)});
    return shape;
  };
  auto asMatrix = [&](Value value, const Terms &first, const Terms &second) -> Value {
    SmallVector<int64_t> shape = matrixOf(first, second);
    if (!isa<TensorType>(value.getType()))
      return tile::SplatOp::create(*this, tile::typeOf(shape, value.getType()), value);
    return reshape(value, shape);
  };
  // Tensor cores can transpose a matrix, but not the axes that it is made of.
  auto operandOf = [&](const Tile &tile, const Terms &first, const Terms &second) -> Value {
    if (first.empty() || second.empty() || !batch.empty() || tile.axes != axesOf(second, first))
      return asMatrix(spread(tile, axesOf(first, second)), first, second);
    Type type = tile::typeOf({schedule.elements(first), schedule.elements(second)},
                             getElementTypeOrSelf(tile.value));
    return tile::PermuteOp::create(*this, type, asMatrix(tile.value, second, first),
                                   ArrayRef{1, 0});
  };
  Value a = operandOf(left, rows, depth), b = operandOf(right, depth, columns);
  Terms axes = axesOf(rows, columns);
  Value sum = addend(axes, matrixOf(rows, columns)), matrix = asMatrix(sum, rows, columns);
  matrix =
      tile::DotOp::create(*this, matrix.getType(), a, b, matrix, cast_or_null<StringAttr>(format));
  if (axes.empty())
    return {
        tile::GatherOp::create(*this, sum.getType(), matrix, ValueRange{integer(0), integer(0)})};
  return {reshape(matrix, tile::shapeOf(sum.getType())), axes};
}

} // namespace tilec::fusion
