//===- Shapes.cpp - Seeing through ops that only rearrange a tile ---------===//
#include "passes/analysis/Shapes.h"

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Steps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

std::optional<SmallVector<int>> sourceAxesOf(Operation *op) {
  if (auto permute = dyn_cast_or_null<tile::PermuteOp>(op))
    return SmallVector<int>(permute.getOrder());
  if (!isa_and_nonnull<tile::BroadcastOp, tile::ReshapeOp>(op))
    return std::nullopt;
  ArrayRef<int64_t> source = tile::shapeOf(op->getOperand(0).getType());
  SmallVector<int> axes;
  if (isa<tile::BroadcastOp>(op)) {
    for (auto [axis, extent] : llvm::enumerate(source))
      axes.push_back(extent == 1 ? -1 : axis);
    return axes;
  }
  size_t next = 0;
  for (int64_t extent : tile::shapeOf(op->getResult(0).getType())) {
    while (next < source.size() && source[next] == 1)
      ++next;
    if (extent != 1 && source[next] != extent)
      return std::nullopt;
    axes.push_back(extent == 1 ? -1 : next++);
  }
  return axes;
}

std::optional<AxisMatch> matchAxis(Operation *reshape, int axis) {
  ArrayRef<int64_t> from = tile::shapeOf(reshape->getOperand(0).getType());
  ArrayRef<int64_t> to = tile::shapeOf(reshape->getResultTypes()[0]);
  for (auto [source, extent] : llvm::enumerate(from))
    if (extent > 1 &&
        llvm::product_of(from.drop_front(source + 1)) == llvm::product_of(to.drop_front(axis + 1)))
      return AxisMatch{static_cast<int>(source),
                       extent == to[axis] ? Steps::whole : powerOfTwoIn(extent | to[axis])};
  return std::nullopt;
}

bool reshapesInPlace(Operation *op) {
  auto reshape = dyn_cast<tile::ReshapeOp>(op);
  if (!reshape)
    return false;
  Type from = reshape.getSource().getType(), to = reshape.getType();
  return sm::layoutOf(from).reshaped(tile::shapeOf(from), tile::shapeOf(to)) == sm::layoutOf(to);
}

TypedAttr splatConstantOf(Value tile) {
  while (isa_and_nonnull<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp, tile::SplatOp,
                         sm::ConvertOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  Attribute constant;
  if (!matchPattern(tile, m_Constant(&constant)))
    return {};
  if (auto dense = dyn_cast<SplatElementsAttr>(constant))
    constant = dense.getSplatValue<Attribute>();
  return isa<IntegerAttr, FloatAttr>(constant) ? cast<TypedAttr>(constant) : TypedAttr();
}

bool isZero(Value tile) {
  TypedAttr constant = splatConstantOf(tile);
  return constant && (matchPattern(constant, m_AnyZeroFloat()) || matchPattern(constant, m_Zero()));
}

bool isRepeated(Value tile) {
  Operation *op = tile.getDefiningOp();
  while (isa_and_nonnull<arith::ExtFOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<tile::BroadcastOp, tile::SplatOp>(op);
}

} // namespace tilec
