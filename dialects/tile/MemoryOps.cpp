//===- MemoryOps.cpp - Verifies views, loads, stores and atomics ----------===//
#include "dialects/tile/TileDialect.h"

using namespace mlir;

namespace tilec::tile {
namespace {

/// Checks what all accesses share; `data` is the type of what is read or written.
template <typename Op>
LogicalResult verifyAccess(Op op, Type data) {
  ViewType view = op.getView().getType();
  ArrayRef<int64_t> shape = shapeOf(data);
  if (getElementTypeOrSelf(data) != view.getElementType())
    return op.emitOpError("must move elements of the view's type, ") << view.getElementType();
  if (op.getIndices().size() != view.getRank())
    return op.emitOpError("needs one index for each of the view's ") << view.getRank() << " axes";
  for (Type index : op.getIndices().getTypes())
    if (isa<TensorType>(index) && shapeOf(index) != shape)
      return op.emitOpError("needs each index to be a scalar or to have the data's shape");
  if (op.getMask() && shapeOf(op.getMask().getType()) != shape)
    return op.emitOpError("needs the mask to have the data's shape");

  std::optional<ArrayRef<int32_t>> window = op.getWindow();
  if (!window)
    return success();
  if (window->size() != view.getRank())
    return op.emitOpError("needs one window entry for each index");
  for (auto [axis, index] : llvm::zip_equal(*window, op.getIndices())) {
    if (axis < -1 || axis >= static_cast<int32_t>(shape.size()))
      return op.emitOpError("window entry ") << axis << " is neither -1 nor an axis of the data";
    if (axis != -1 && isa<TensorType>(index.getType()))
      return op.emitOpError("needs a scalar index wherever the window names an axis");
  }
  return success();
}

} // namespace

LogicalResult ViewOp::verify() {
  Type element = getType().getElementType();
  if (!element.isSignlessIntOrFloat() || element.getIntOrFloatBitWidth() % 8 != 0)
    return emitOpError("needs elements that are numbers of whole bytes");
  if (getExtents().size() != getType().getRank())
    return emitOpError("needs one extent for each of its ") << getType().getRank() << " axes";
  return success();
}

LogicalResult LoadOp::verify() {
  if (getOther() && getOther().getType() != getType())
    return emitOpError("needs `other` to have the result's type");
  return verifyAccess(*this, getType());
}

LogicalResult StoreOp::verify() { return verifyAccess(*this, getValue().getType()); }

LogicalResult AtomicOp::verify() {
  using enum arith::AtomicRMWKind;
  Type element = getElementTypeOrSelf(getType());
  if (element.getIntOrFloatBitWidth() < 16)
    return emitOpError("needs elements of 16, 32 or 64 bits");
  bool fits = isa<FloatType>(element)
                  ? llvm::is_contained({addf, maximumf, minimumf}, getKind())
                  : llvm::is_contained({addi, maxs, mins, maxu, minu, andi, ori, xori}, getKind());
  if (!fits && getKind() != assign)
    return emitOpError("cannot update ") << element << " with " << stringifyEnum(getKind());
  if (getExpected() && (getKind() != assign || getExpected().getType() != getType()))
    return emitOpError("takes `expected` only with `assign`, and of the value's type");
  return verifyAccess(*this, getType());
}

} // namespace tilec::tile
