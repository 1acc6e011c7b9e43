//===- Partials.cpp - What a thread or a warp can reduce by itself --------===//
#include "passes/map/Partials.h"

using namespace mlir;

namespace tilec {

RankedTensorType threadPartsOf(Value tile, int axis) {
  auto type = cast<RankedTensorType>(tile.getType());
  const sm::Layout &layout = sm::layoutOf(type);
  sm::Layout parts = layout.mapAxes([&](int other) { return other == axis ? -1 : other; });
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = 1;
  for (auto [digit, before] : llvm::zip(llvm::concat<sm::Digit>(parts.lanes, parts.warps),
                                        llvm::concat<const sm::Digit>(layout.lanes, layout.warps)))
    if (before.axis == axis) {
      digit = {axis, shape[axis], before.radix};
      shape[axis] *= before.radix;
    }
  return cast<RankedTensorType>(sm::withLayout(type.clone(shape), parts));
}

void orderReductions(tile::ReduceOp second) {
  auto first = second.getSource().getDefiningOp<tile::ReduceOp>();
  if (!first || !first->hasOneUse() || first.getKind() != second.getKind())
    return;
  RankedTensorType type = first.getSource().getType();
  const sm::Layout &layout = sm::layoutOf(type);
  auto has = [](const sm::Digits &digits, int axis) {
    return std::ranges::count(digits, axis, &sm::Digit::axis) > 0;
  };
  int early = first.getAxis(), late = second.getAxis() + (int(second.getAxis()) >= early);
  if (has(layout.warps, early) && !has(layout.warps, late))
    std::swap(early, late);
  if ((has(layout.lanes, early) || has(layout.warps, early)) && has(layout.registers, late)) {
    ImplicitLocOpBuilder b(first.getLoc(), first);
    for (int axis : {early, late})
      first.getSourceMutable().assign(sm::PartialReduceOp::create(
          b, threadPartsOf(first.getSource(), axis), first.getKind(), first.getSource(), axis));
    type = first.getSource().getType();
  }
  SmallVector<int64_t> shape(type.getShape());
  shape.erase(shape.begin() + early);
  first.setAxis(early);
  first.getResult().setType(
      sm::withLayout(type.clone(shape), sm::layoutOf(type).withoutAxis(early)));
  second.setAxis(late - (late > early));
}

} // namespace tilec
