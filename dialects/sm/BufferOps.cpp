//===- BufferOps.cpp - Verifies accesses to shared memory -----------------===//
#include "dialects/sm/SmDialect.h"

using namespace mlir;

namespace tilec::sm {

static LogicalResult verifyFits(Operation *op, Type value, BufferType buffer) {
  ArrayRef<int64_t> shape = tile::shapeOf(value);
  if (getElementTypeOrSelf(value) != buffer.getTile().getElementType() ||
      !(shape.empty() || llvm::equal(shape, buffer.getShape(), std::less_equal<>())))
    return op->emitOpError() << "cannot fit " << value << " in " << buffer;
  return success();
}

LogicalResult WriteOp::verify() {
  return getCorner() ? success() : verifyFits(*this, getSource().getType(), getBuffer().getType());
}

LogicalResult ReadOp::verify() {
  BufferType buffer = getBuffer().getType();
  if (!getReshape())
    return verifyFits(*this, getType(), buffer);
  if (buffer.getSwizzle() ||
      buffer.getTile().getNumElements() != llvm::product_of(tile::shapeOf(getType())))
    return emitOpError() << "cannot reshape " << buffer << " to " << getType();
  return success();
}

LogicalResult GatherOp::verify() {
  BufferType buffer = getBuffer().getType();
  if (buffer.getSwizzle() || getIndices().size() != buffer.getShape().size())
    return emitOpError() << "needs a plain buffer of " << getIndices().size() << " axes, not "
                         << buffer;
  return success();
}

} // namespace tilec::sm
