//===- RegisterOps.cpp - Verifies products, and moves between threads -----===//
#include "dialects/sm/SmDialect.h"

using namespace mlir;

namespace tilec::sm {

static LogicalResult verifyFormat(Operation *op, StringRef format) {
  if (format != "e4m3" && format != "e5m2")
    return op->emitOpError() << "knows no format `" << format << "`";
  return success();
}

LogicalResult WidenF8Op::verify() { return verifyFormat(*this, getFormat()); }
LogicalResult NarrowF8Op::verify() { return verifyFormat(*this, getFormat()); }

LogicalResult SkewOp::verify() {
  if (getIndices().size() != getView().getType().getRank())
    return emitOpError() << "needs an index for each axis of " << getView().getType();
  return success();
}

/// `narrow` must be `wide`, but for being no longer along `axis`.
static LogicalResult verifyShrinks(Operation *op, TensorType wide, TensorType narrow, size_t axis) {
  SmallVector<int64_t> shape(narrow.getShape());
  if (axis < shape.size() && narrow.getRank() == wide.getRank())
    shape[axis] = std::max(shape[axis], wide.getDimSize(axis));
  if (axis >= shape.size() || ArrayRef(shape) != wide.getShape())
    return op->emitOpError() << "needs [" << narrow.getShape() << "] to be [" << wide.getShape()
                             << "], or shorter along axis " << axis;
  return success();
}

LogicalResult PickOp::verify() {
  if (getPlace() >= getSpan())
    return emitOpError() << "has no place " << getPlace() << " in a span of " << getSpan();
  return verifyShrinks(*this, getSource().getType(), getType(), getAxis());
}

LogicalResult RepeatOp::verify() {
  return verifyShrinks(*this, getType(), getSource().getType(), getAxis());
}

LogicalResult PartialReduceOp::verify() {
  int64_t rank = getSource().getType().getRank();
  if (getAxis() >= rank || getType().getRank() != rank)
    return emitOpError() << "needs two tiles of one rank, with an axis " << getAxis();
  return success();
}

/// The buffers may be padded, but no more than that.
static LogicalResult verifyProduct(Operation *op, bool flipsLeft, bool flipsRight) {
  ArrayRef<int64_t> result = tile::shapeOf(op->getResultTypes()[0]);
  auto sidesOf = [&](Type operand, bool flips) {
    auto buffer = dyn_cast<BufferType>(operand);
    SmallVector<int64_t> shape(buffer ? buffer.getShape() : tile::shapeOf(operand));
    if (flips && shape.size() >= 2)
      std::swap(shape.end()[-2], shape.back());
    return shape;
  };
  SmallVector<int64_t> lhs = sidesOf(op->getOperand(0).getType(), flipsLeft);
  SmallVector<int64_t> rhs = sidesOf(op->getOperand(1).getType(), flipsRight);
  if (result.size() < 2 || lhs.size() != result.size() || rhs.size() != result.size() ||
      lhs.back() > rhs.end()[-2] || lhs.end()[-2] < result.end()[-2] || rhs.back() < result.back())
    return op->emitOpError() << "cannot make [" << result << "] of [" << lhs << "] by [" << rhs
                             << "]";
  return success();
}

static LogicalResult verifyTensorCore(auto product) {
  for (Type operand : product->getOperandTypes())
    if (auto buffer = dyn_cast<BufferType>(operand); buffer && !buffer.getSwizzle())
      return product.emitOpError() << "needs a swizzle, which " << buffer << " lacks";
  return verifyProduct(product, product.getLhsTransposed(), product.getRhsTransposed());
}

LogicalResult MmaOp::verify() { return verifyTensorCore(*this); }
LogicalResult WgmmaOp::verify() { return verifyTensorCore(*this); }
LogicalResult FmaProductOp::verify() { return verifyProduct(*this, false, false); }

} // namespace tilec::sm
