//===- ShapeOps.cpp - Verifies and folds the ops that arrange tiles -------===//
#include "dialects/tile/TileDialect.h"

#include "llvm/ADT/Sequence.h"

#include <algorithm>

using namespace mlir;

namespace tilec::tile {
namespace {

/// Two broadcasts in a row, or two reshapes, are one; and one that changes nothing is none.
template <typename Op>
OpFoldResult foldChain(Op op) {
  if (op.getSource().getType() == op.getType())
    return op.getSource();
  auto inner = op.getSource().template getDefiningOp<Op>();
  if (!inner)
    return {};
  if (inner.getSource().getType() == op.getType())
    return inner.getSource();
  op.getSourceMutable().assign(inner.getSource());
  return op.getResult();
}

} // namespace

LogicalResult IotaOp::verify() {
  if (getAxis() >= shapeOf(getType()).size())
    return emitOpError("axis is not one of the result's");
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource().getType()), to = shapeOf(getType());
  if (from.size() != to.size())
    return emitOpError("must keep the rank");
  for (auto [before, after] : llvm::zip_equal(from, to))
    if (before != 1 && before != after && !isNamed(before) && !isNamed(after))
      return emitOpError("can only repeat an axis of extent 1, not ") << before;
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldChain(*this); }

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (from.hasStaticShape() && to.hasStaticShape() && from.getNumElements() != to.getNumElements())
    return emitOpError("must keep the number of elements");
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldChain(*this); }

LogicalResult PermuteOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource().getType());
  auto axes = llvm::to_vector(llvm::seq<int32_t>(from.size()));
  if (!std::ranges::is_permutation(getOrder(), axes))
    return emitOpError("order must name each axis of the source once");
  auto permuted = llvm::map_range(getOrder(), [&](int32_t axis) { return from[axis]; });
  if (!llvm::equal(permuted, shapeOf(getType())))
    return emitOpError("result must have the source's extents in that order");
  return success();
}

OpFoldResult PermuteOp::fold(FoldAdaptor) {
  if (llvm::is_sorted(getOrder()))
    return getSource();
  auto inner = getSource().getDefiningOp<PermuteOp>();
  if (!inner)
    return {};
  auto order = llvm::map_to_vector(getOrder(), [&](int32_t i) { return inner.getOrder()[i]; });
  if (llvm::is_sorted(order))
    return inner.getSource();
  getSourceMutable().assign(inner.getSource());
  setOrder(order);
  return getResult();
}

LogicalResult GatherOp::verify() {
  if (getElementTypeOrSelf(getSource()) != getElementTypeOrSelf(getType()))
    return emitOpError("must keep the element type");
  if (getIndices().size() != shapeOf(getSource().getType()).size())
    return emitOpError("needs one index for each axis of the source");
  for (Type index : getIndices().getTypes())
    if (isa<TensorType>(index) && shapeOf(index) != shapeOf(getType()))
      return emitOpError("needs each index to be a scalar or to have the result's shape");
  return success();
}

} // namespace tilec::tile
