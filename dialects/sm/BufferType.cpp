//===- BufferType.cpp - How a tile lies in shared memory ------------------===//
#include "dialects/sm/SmDialect.h"

using namespace mlir;

namespace tilec::sm {

int64_t bytesOf(Type element) { return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8); }

static bool canSwizzle(RankedTensorType tile, int inner, int swizzle) {
  int last = tile.getRank() - 1;
  return last > 0 && llvm::is_contained({32, 64, 128}, swizzle) &&
         tile.getDimSize(inner) * bytesOf(tile.getElementType()) % swizzle == 0 &&
         tile.getDimSize(last - (inner == last)) % swizzleRows == 0;
}

BufferType BufferType::swizzled(ArrayRef<int64_t> shape, Type element, int inner) {
  auto tile = RankedTensorType::get(shape, element);
  for (int swizzle : {128, 64, 32})
    if (canSwizzle(tile, inner, swizzle))
      return get(element.getContext(), tile, inner, swizzle);
  return get(element.getContext(), tile, inner, 0);
}

BufferType BufferType::plain(ArrayRef<int64_t> shape, Type element) {
  return get(element.getContext(), RankedTensorType::get(shape, element), shape.size() - 1, 0);
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 RankedTensorType tile, int inner, int swizzle) {
  if (inner < 0 || inner >= tile.getRank())
    return emitError() << tile << " has no axis " << inner;
  if (swizzle && !canSwizzle(tile, inner, swizzle))
    return emitError() << tile << " is not whole panels of " << swizzle << " bytes";
  return success();
}

int64_t BufferType::elementBytes() const { return bytesOf(getTile().getElementType()); }

int64_t BufferType::alignment() const {
  return getSwizzle() ? getSwizzle() * swizzleRows : vectorBytes;
}

int64_t BufferType::offsetOf(ArrayRef<int64_t> coordinates) const {
  int64_t row = 0, column = coordinates[getInner()];
  for (auto [axis, extent] : llvm::enumerate(getShape()))
    if (static_cast<int>(axis) != getInner())
      row = row * extent + coordinates[axis];
  if (!getSwizzle())
    return (row * getShape()[getInner()] + column) * elementBytes();
  return column / panelColumns() * panelBytes() + row * getSwizzle() +
         column % panelColumns() * elementBytes();
}

} // namespace tilec::sm
