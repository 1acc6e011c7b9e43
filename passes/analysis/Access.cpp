//===- Access.cpp - Which elements of a tensor an op touches --------------===//
#include "passes/analysis/Access.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;

namespace tilec {
namespace {

/// How far an index usually moves in one step along an axis of its tile.
enum class Step { None, One, Far };

/// The last axis that is longer than 1, or -1.
int innermostAxisOf(Value tile) {
  ArrayRef<int64_t> shape = tile::shapeOf(tile.getType());
  return llvm::find_if(llvm::reverse(shape), [](int64_t extent) { return extent > 1; }).base() -
         shape.begin() - 1;
}

/// The first thing that control flow may hand on as `value`, or null if it does not come that way.
Value firstValueOf(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  RegionBranchInverseSuccessorMapping sources;
  if (auto branch = dyn_cast<RegionBranchOpInterface>(op))
    branch.getSuccessorInputOperandMapping(sources);
  // The mapping lists them by address, which differs from run to run.
  auto position = [&](OpOperand *source) {
    Operation *owner = source->getOwner();
    return owner == op ? 0 : owner->getParentRegion()->getRegionNumber() + 1;
  };
  ArrayRef<OpOperand *> found = sources[value];
  auto isEarlier = [&](OpOperand *a, OpOperand *b) { return position(a) < position(b); };
  return found.empty() ? Value() : (*llvm::min_element(found, isEarlier))->get();
}

/// A guess, from at most `budget` ops. Unlike an `AffineIndex`, it needs no other slope to be
/// known, and looks through casts, remainders and control flow.
Step stepAlong(Value index, int axis, int &budget) {
  if (axis < 0 || !isa<TensorType>(index.getType()) || tile::shapeOf(index.getType())[axis] == 1 ||
      splatConstantOf(index))
    return Step::None;
  if (--budget < 0)
    return Step::Far;
  if (Value first = firstValueOf(index))
    return stepAlong(first, axis, budget);
  Operation *op = index.getDefiningOp();
  if (!op)
    return Step::Far;
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return static_cast<int>(iota.getAxis()) == axis ? Step::One : Step::None;
  if (auto axes = sourceAxesOf(op))
    return stepAlong(op->getOperand(0), (*axes)[axis], budget);
  if (isa<tile::ReshapeOp>(op))
    return axis == innermostAxisOf(index)
               ? stepAlong(op->getOperand(0), innermostAxisOf(op->getOperand(0)), budget)
               : Step::Far;
  if (!op->hasTrait<OpTrait::Elementwise>() && !isa<tile::SplatOp>(op))
    return Step::Far;
  Step step = Step::None;
  for (Value operand : op->getOperands())
    if (!getElementTypeOrSelf(operand).isInteger(1))
      step = std::max(step, stepAlong(operand, axis, budget));
  return step != Step::None && isa<arith::MulIOp, arith::ShLIOp>(op) ? Step::Far : step;
}

/// How many elements along the contiguous axis one aligned instruction can move.
int64_t alignedWidthOf(const Access &access) {
  manifest::TensorFacts facts = factsOf(access.view);
  if (access.isAtomic || !facts.aligned || access.contiguousAxis() < 0)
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
  if (int axis = contiguousAxis(); axis >= 0)
    return axis;
  int last = shape.size() - 1;
  if (indices.empty())
    return last;
  int unit = factsOf(view).unitAxis;
  for (int axis = last; axis >= 0; --axis)
    if (int budget = 100;
        stepAlong(unit < 0 ? indices.back() : indices[unit], axis, budget) == Step::One)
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

bool Access::fitsTma(int inner) const {
  Operation *op = view.getDefiningOp();
  return sm::targetOf(op).code.hasTma && isNarrow(op) && movesInVectors(inner) &&
         shape.size() == 2 && indices.size() <= sm::maxBoxAxes &&
         llvm::count(window, 1 - inner) == 1;
}

} // namespace tilec
