//===- Access.cpp - Which elements of a tensor an op touches --------------===//
#include "passes/analysis/Access.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {

Access::Access(Operation *op) : isAtomic(isa<tile::AtomicOp>(op)) {
  auto take = [&](auto access, ArrayRef<int64_t> extents) {
    view = access.getView();
    indices = access.getIndices();
    shape.assign(extents);
    if (DenseI32ArrayAttr axes = access.getWindowAttr())
      window.assign(axes.asArrayRef());
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::LoadOp load) { take(load, tile::shapeOf(load.getType())); })
      .Case<tile::StoreOp, tile::AtomicOp, sm::SendOp>(
          [&](auto store) { take(store, tile::shapeOf(store.getValue().getType())); })
      .Case([&](sm::CopyOp copy) { take(copy, copy.getShape()); })
      .Case(
          [&](sm::FillOp fill) { take(fill, fill.getChannel().getType().getBuffer().getShape()); });
  window.resize(indices.size(), -1);
  element = cast<tile::ViewType>(view.getType()).getElementType();
}

bool Access::isWindow() const {
  return llvm::none_of(ValueRange(indices).getTypes(), llvm::IsaPred<TensorType>);
}

int Access::contiguousAxis() const {
  int unit = factsOf(view).unitAxis;
  return unit >= 0 && llvm::count(window, window[unit]) == 1 ? window[unit] : -1;
}

int Access::likelyContiguousAxis() const {
  int axis = contiguousAxis();
  if (axis < 0 && !window.empty())
    axis = window.back();
  return axis < 0 ? shape.size() - 1 : axis;
}

int64_t Access::vectorWidth() const {
  manifest::TensorFacts facts = factsOf(view);
  if (isAtomic || !facts.aligned || contiguousAxis() < 0)
    return 1;
  return std::min(sm::vectorBytes / sm::bytesOf(element), alignmentOf(indices[facts.unitAxis]));
}

bool Access::movesInVectors(int inner) const {
  return isWindow() && contiguousAxis() == inner &&
         vectorWidth() * sm::bytesOf(element) == sm::vectorBytes;
}

bool Access::fitsTma(int inner) const {
  Operation *op = view.getDefiningOp();
  return sm::targetOf(op).isHopper() && isNarrow(op) && movesInVectors(inner) &&
         shape.size() == 2 && indices.size() <= sm::maxBoxAxes &&
         llvm::count(window, 1 - inner) == 1;
}

} // namespace tilec
