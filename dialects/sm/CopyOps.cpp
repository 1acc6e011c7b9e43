//===- CopyOps.cpp - Verifies copies --------------------------------------===//
#include "dialects/sm/SmDialect.h"

using namespace mlir;

namespace tilec::sm {

static LogicalResult verifyWindow(Operation *op, tile::ViewType view, ValueRange indices,
                                  ArrayRef<int32_t> window, int64_t rank, BufferType buffer) {
  if (indices.size() != view.getRank() || window.size() != view.getRank())
    return op->emitOpError() << "needs an index and an entry of `window` for each of "
                             << view.getRank() << " axes";
  for (int axis : window)
    if (axis < -1 || axis >= rank)
      return op->emitOpError() << "has no axis " << axis << " for its window";
  if (view.getElementType() != buffer.getTile().getElementType())
    return op->emitOpError() << "mixes " << view << " with " << buffer;
  return success();
}

bool CopyOp::isMasked() {
  return isMapped() && getMap().front().back().getNumOperands() > getGatheredAxes().size();
}

int64_t CopyOp::getBoxRows() {
  ArrayRef<int64_t> box = getBoxShape();
  return getHeights() ? llvm::product_of(*getHeights())
                      : llvm::product_of(box) / box[getBufferType().getInner()];
}

LogicalResult CopyOp::verify() {
  if (failed(verifyWindow(*this, getView().getType(), getIndices(), getWindow(),
                          std::ssize(getShape()), getBufferType())))
    return failure();
  if (!llvm::equal(getShape(), getBufferType().getShape(), std::less_equal<>()))
    return emitOpError() << "cannot fit [" << getShape() << "] in " << getBufferType();
  if (isa<BufferType>(getTarget().getType()) != (getEngine() == Engine::Threads))
    return emitOpError("fills a buffer by `threads`, and a channel by any other engine");
  BufferType buffer = getBufferType();
  if ((isMapped() || getEngine() != Engine::Threads) &&
      buffer.getShape()[buffer.getInner()] * buffer.elementBytes() % vectorBytes)
    return emitOpError() << "moves in vectors, which the rows of " << buffer << " are not";
  if (!llvm::equal(getBoxShape(), getShape(),
                   [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; }))
    return emitOpError() << "cannot cut [" << getShape() << "] into boxes of [" << getBoxShape()
                         << "]";
  if (getStacks() && (!getHeights() || getHeights()->size() != getStacks()->size() || isMasked()))
    return emitOpError("needs a height for each axis that it stacks, and no mask");
  return success();
}

LogicalResult CopyOp::verifyRegions() {
  size_t count = getGatheredAxes().size();
  auto areIndices = [](TypeRange types, size_t wanted) {
    return types.size() == wanted && llvm::all_of(types, [](Type t) { return t.isInteger(64); });
  };
  if (isMapped() ? !areIndices(getMap().getArgumentTypes(), getShape().size()) ||
                       !areIndices(getMap().front().back().getOperandTypes(), count + isMasked())
                 : count > 0)
    return emitOpError() << "needs a map from " << getShape().size() << " coordinates to " << count
                         << " indices, and perhaps a count";
  if ((getCuts() && !isMasked()) || (getUncut() && !getCuts()) ||
      (getCuts() && getEngine() == Engine::Tma))
    return emitOpError("`cuts` needs a mask and another engine than `tma`; `uncut` needs `cuts`");
  return success();
}

LogicalResult TransformOp::verifyRegions() {
  BufferType from = getSource().getType(), to = bufferIn(getTarget().getType());
  if (from.getShape() != to.getShape() || from.getInner() != to.getInner())
    return emitOpError() << "cannot fill " << to << " from " << from;
  Type argument = from.getTile().getElementType(), result = to.getTile().getElementType();
  if (TypeRange(getFunction().getArgumentTypes()) != TypeRange(argument) ||
      TypeRange(getFunction().front().back().getOperandTypes()) != TypeRange(result))
    return emitOpError() << "needs a function from " << argument << " to " << result;
  return success();
}

int64_t SendOp::getNumSlabs() {
  return layoutOf(getValue().getType()).numRegisters() * warpSize /
         getStaging().getType().getBuffer().getTile().getNumElements();
}

LogicalResult SendOp::verify() {
  if (!getStaging().getDefiningOp<StoreStagingOp>())
    return emitOpError("goes through store staging, not a channel");
  return verifyWindow(*this, getView().getType(), getIndices(), getWindow(),
                      getValue().getType().getRank(), getStaging().getType().getBuffer());
}

} // namespace tilec::sm
