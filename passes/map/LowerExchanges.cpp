//===- LowerExchanges.cpp - Move data between threads by shared memory ----===//
//
// There is one path: write a buffer in one layout, and read it in another. It
// serves a conversion that does more than rename registers, a reshape that does
// more than add or drop unit axes, and the middle of a reduction across warps:
//
//   reduce x  =>  reduce(exchange(warp_reduce x))
//
// The barriers between write and read are left to `sm-place-barriers`.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_LOWEREXCHANGES
#include "passes/Passes.h.inc"

namespace {

Value exchange(ImplicitLocOpBuilder &b, Value source, Type result) {
  ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
  bool reshapes = shape != tile::shapeOf(result);
  const sm::Layout &layout = sm::layoutOf(source.getType());
  Type element = getElementTypeOrSelf(result);
  auto runAlong = [&](int axis) { return layout.warpRunAlong(axis, sm::vectorBytes); };
  int inner = shape.size() - 1;
  for (int axis : llvm::seq<int>(shape.size()))
    inner = runAlong(axis) > runAlong(inner) ? axis : inner;
  Value buffer = sm::AllocOp::create(b,
                                     reshapes ? sm::BufferType::plain(shape, element)
                                              : sm::BufferType::swizzled(shape, element, inner),
                                     IntegerAttr());
  sm::WriteOp::create(b, source, buffer);
  return sm::ReadOp::create(b, result, buffer, reshapes);
}

void splitAcrossWarps(tile::ReduceOp reduce) {
  RankedTensorType type = reduce.getSource().getType();
  const sm::Layout &layout = sm::layoutOf(type);
  int axis = reduce.getAxis();
  const sm::Layout rest = layout.mapAxes([&](int other) { return other == axis ? -1 : other; });

  // Each warp along the axis leaves one partial result.
  sm::Layout partial = rest;
  int64_t count = 1;
  for (auto [digit, before] : llvm::zip(partial.warps, layout.warps))
    if (before.axis == axis) {
      digit = {axis, count, before.radix};
      count *= before.radix;
    }
  if (count == 1)
    return;

  // Then every warp takes all of them, on the lanes that the first step freed.
  sm::Layout gathered = rest;
  int64_t stride = 1;
  for (auto [digit, before] : llvm::zip(gathered.lanes, layout.lanes))
    if (before.axis == axis && stride < count) {
      digit = {axis, stride};
      stride *= 2;
    }
  sm::appendDigits(gathered.registers, axis, stride, llvm::divideCeilSigned(count, stride));

  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = count;
  type = type.clone(shape);
  ImplicitLocOpBuilder b(reduce.getLoc(), reduce);
  Value partials = sm::WarpReduceOp::create(b, sm::withLayout(type, partial), reduce.getKind(),
                                            reduce.getSource(), axis);
  reduce.getSourceMutable().assign(exchange(b, partials, sm::withLayout(type, gathered)));
}

bool movesData(Operation *op) {
  if (auto convert = dyn_cast<sm::ConvertOp>(op))
    return !sm::layoutOf(convert.getSource().getType())
                .sameThreads(sm::layoutOf(convert.getType()));
  return isa<tile::ReshapeOp>(op) && !sourceAxesOf(op);
}

struct LowerExchanges : impl::LowerExchangesBase<LowerExchanges> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (auto reduce = dyn_cast<tile::ReduceOp>(op))
        return splitAcrossWarps(reduce);
      if (!movesData(op))
        return;
      ImplicitLocOpBuilder b(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(exchange(b, op->getOperand(0), op->getResultTypes()[0]));
      op->erase();
    });
  }
};

} // namespace
} // namespace tilec
