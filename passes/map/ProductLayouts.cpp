//===- ProductLayouts.cpp - The layouts that products want ----------------===//
#include "passes/map/ProductLayouts.h"

#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"

using namespace mlir;

namespace tilec {

/// Each thread's share is nearly square, so that it multiplies each element that it reads many
/// times. A warp reads 8 vectors from a row of the right operand, and 4 rows of the left one.
static std::optional<sm::Layout> fmaAccumulator(ArrayRef<int64_t> shape, int numWarps) {
  if (shape.size() != 2 || !llvm::isPowerOf2_32(numWarps))
    return std::nullopt;
  sm::Layout layout{{{1, 1}, {1, 2}}, {{1, 4}, {1, 8}, {1, 16}, {0, 1}, {0, 2}}, {}};
  sm::Coordinates stride{4, 32};
  for (int warps = numWarps; warps > 1; warps /= 2) {
    int axis = 4 * shape[1] / stride[1] > shape[0] / stride[0];
    axis = shape[axis] % (2 * stride[axis]) ? 1 - axis : axis;
    layout.warps.push_back({axis, stride[axis]});
    stride[axis] *= 2;
  }
  for (int axis : {1, 0}) {
    if (shape[axis] % stride[axis])
      return std::nullopt;
    sm::appendDigits(layout.registers, axis, stride[axis], shape[axis] / stride[axis]);
  }
  return layout;
}

static sm::Layout tensorCoreAccumulator(Operation *product) {
  ArrayRef<int64_t> shape = tile::shapeOf(product->getResultTypes()[0]);
  if (auto mma = dyn_cast<sm::MmaOp>(product))
    return sm::mmaAccumulator(shape, sm::numWarpsOf(mma), mma.getWholeRows());
  return sm::WgmmaPlan(shape[0], shape[1], sm::numWarpsOf(product)).accumulator();
}

std::optional<sm::Layout> accumulatorOf(Operation *product) {
  if (auto plain = dyn_cast<sm::FmaProductOp>(product))
    return fmaAccumulator(plain.getType().getShape(), sm::numWarpsOf(product));
  return tensorCoreAccumulator(product);
}

sm::Layout lhsLayoutOf(Operation *product) {
  Type lhs = product->getOperand(0).getType();
  if (auto buffer = dyn_cast<sm::BufferType>(lhs))
    lhs = buffer.getTile();
  return sm::lhsLayout(tensorCoreAccumulator(product), tile::shapeOf(lhs),
                       sm::bytesOf(getElementTypeOrSelf(lhs)));
}

} // namespace tilec
