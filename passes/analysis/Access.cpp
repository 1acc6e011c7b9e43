//===- Access.cpp - Which elements of a tensor an op touches --------------===//
#include "passes/analysis/Access.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Steps.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;

namespace tilec {
namespace {

/// Hopper's new atomics also take a vector of `f32`, and add each element by itself.
bool addsVectors(Value view) {
  return llvm::all_of(view.getUsers(), [](Operation *op) {
    auto atomic = dyn_cast<tile::AtomicOp>(op);
    return atomic && sm::targetOf(op).code.hasBf16Atomics &&
           atomic.getKind() == arith::AtomicRMWKind::addf &&
           getElementTypeOrSelf(atomic.getType()).isF32() && !keepsSubnormals(op) &&
           op->use_empty() && !atomic.getAcquire() && !atomic.getRelease();
  });
}

/// How many elements along the contiguous axis one aligned instruction can move.
int64_t alignedWidthOf(const Access &access) {
  manifest::TensorFacts facts = factsOf(access.view);
  if ((access.isAtomic && !addsVectors(access.view)) || !facts.aligned ||
      access.contiguousAxis() < 0)
    return 1;
  return std::min(sm::vectorBytes / sm::bytesOf(access.element),
                  alignmentOf(access.indices[facts.unitAxis]));
}

} // namespace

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
      .Case<sm::CopyOp, sm::PrefetchOp>([&](auto copy) { take(copy, copy.getShape()); });
  assert(view && "the op does not touch a tensor");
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

int Access::rowAxis() const {
  int unit = factsOf(view).unitAxis;
  return unit < 0 ? std::ssize(indices) - 1 : unit;
}

int Access::likelyContiguousAxis() const {
  if (int axis = contiguousAxis(); axis >= 0)
    return axis;
  int last = shape.size() - 1;
  if (indices.empty())
    return last;
  for (int axis = last; axis >= 0; --axis)
    if (stepsOf(indices[rowAxis()], axis).likely == Steps::One)
      return axis;
  return window.back() < 0 ? last : window.back();
}

bool Access::isSkewed() const {
  return llvm::any_of(indices, [](Value index) { return index.getDefiningOp<sm::SkewOp>(); });
}

int64_t Access::vectorWidth() const {
  if (isSkewed())
    return sm::vectorBytes / sm::bytesOf(element);
  int64_t width = alignedWidthOf(*this);
  if (width == 1)
    return 1;
  int64_t extent = shape[contiguousAxis()];
  if (extent % width == 0 || llvm::isPowerOf2_64(extent))
    return width;
  // If a row may end inside a vector, each thread with any padding moves all its elements singly,
  // and so touches every sector many times. Narrower vectors end where the rows do.
  return factsOf(view).wholeVectors ? std::gcd(width, extent) : 1;
}

bool Access::movesInVectors(int inner) const {
  return isWindow() && contiguousAxis() == inner &&
         alignedWidthOf(*this) * sm::bytesOf(element) == sm::vectorBytes;
}

Cause Access::whyNoVectors() const {
  manifest::TensorFacts facts = factsOf(view);
  int64_t width = sm::vectorBytes / sm::bytesOf(element);
  if (facts.unitAxis < 0)
    return {"it is taken backwards, or with a step"};
  Value index = indices[facts.unitAxis];
  if (isa<TensorType>(index.getType()))
    return {"its last subscript has a step or is gathered, and is not `start + arange(n)`"};
  if (contiguousAxis() < 0)
    return {"the tile does not run along the tensor's last axis, whose elements adjoin",
            "store the tensor with the tile's axis last"};
  if (!facts.aligned)
    return {"its rows do not start on multiples of 16 bytes",
            llvm::formatv("pad them to a multiple of {0} elements", width)};
  if (alignmentOf(index) < width)
    return {llvm::formatv("the start of its last subscript is not known to be a multiple of {0}",
                          width),
            llvm::formatv("write it as `n * {0}` if it is one", width), true};
  return {"the tile's rows are not a multiple of 16 bytes long",
          llvm::formatv("make them a multiple of {0} elements", width), true};
}

bool Access::isLarge() const {
  constexpr int64_t fewestEach = 4;
  int warps = std::max(sm::numWarpsOf(view.getDefiningOp()), sm::warpsPerGroup);
  return llvm::product_of(shape) >= fewestEach * warps * sm::warpSize;
}

bool Access::fitsTma(int inner) const {
  Operation *op = view.getDefiningOp();
  return sm::targetOf(op).code.hasTma && isNarrow(op) && movesInVectors(inner) &&
         indices.size() <= sm::maxBoxAxes &&
         (shape.size() == 1 || (shape.size() == 2 && llvm::count(window, 1 - inner) == 1));
}

} // namespace tilec
