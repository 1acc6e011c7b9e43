//===- Views.cpp - Where a func's tensors are in memory -------------------===//
#include "frontend/check/Views.h"

#include "frontend/check/Memory.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;
using manifest::View;

Formula formulaOf(Emitter &emitter, const Symbol &integer) {
  if (!integer.knownAtLaunch())
    emitter.fail(Mistake::Limit, "this view takes too much arithmetic to find at launch");
  return integer.expr();
}

/// While it lives, ops go before the `parallel` loop that is being checked, if one is.
class OutsideLoop {
public:
  explicit OutsideLoop(Emitter &emitter) {
    if (!emitter.inParallel())
      return;
    guard.emplace(emitter.builder);
    emitter.builder.setInsertionPoint(emitter.func->loop);
    loop.emplace(emitter.func->loop, nullptr);
  }

private:
  std::optional<mlir::OpBuilder::InsertionGuard> guard;
  std::optional<llvm::SaveAndRestore<tile::ParallelOp>> loop;
};

} // namespace

Shape shapeOf(Emitter &emitter, const Tensor &tensor) {
  return tensor.contents ? Shape(tensor.contents->shape()) : asShape(emitter, tensor.shape);
}

View wholeView(Emitter &emitter, int number, llvm::ArrayRef<int64_t> shape) {
  View view{number, std::vector(shape.size(), Formula::constant(0))};
  for (auto [axis, extent] : llvm::enumerate(shape))
    view.axes.push_back({formulaOf(emitter, sizeOf(emitter, extent).unclamped()), int(axis)});
  return view;
}

Selection wholeOf(Emitter &emitter, const Tensor &tensor) {
  Selection access{&tensor, shapeOf(emitter, tensor)};
  for (int64_t axis : llvm::seq<int64_t>(access.shape.size()))
    access.indices.push_back(emitter.coordinates(access.shape, axis));
  if (!emitter.inParallel() || countOf(emitter, access.shape).knownAtLaunch())
    access.part = wholeView(emitter, 0, access.shape);
  return access;
}

mlir::Value emitView(Emitter &emitter, const View &place, DType type) {
  mlir::MLIRContext *context = emitter.builder.getContext();
  mlir::Value pointer = emitter.input(tile::PointerType::get(context), place);
  if (!pointer.use_empty())
    return pointer.user_begin()->getResult(0);
  OutsideLoop outside(emitter);
  llvm::SmallVector<mlir::Value> sizes;
  for (const View::Axis &axis : place.axes) {
    Symbol size = sizeOf(emitter, extentOf(emitter, Symbol(axis.extent)));
    sizes.push_back(asTile(emitter, valueOf(emitter, size)).ir);
  }
  return emitter.create<tile::ViewOp>(
      tile::ViewType::get(context, emitter.irType(storedType(type)), sizes.size()), pointer, sizes);
}

void giveMemory(Emitter &emitter, const Tensor &tensor) {
  std::optional<Tile> contents = std::exchange(tensor.contents, {});
  if (!contents)
    return;
  if (emitter.inParallel() && contents->ir.getParentBlock() != emitter.entry)
    emitter.fail(Mistake::Assignment, "the rounds of a `parallel` loop would share the temporary " +
                                          quote(tensor.name) +
                                          "; make it before the loop, and give each round a part");
  OutsideLoop outside(emitter);
  std::vector<manifest::Temporary> &temporaries = emitter.func->temporaries;
  size_t number = emitter.instance.signature.arguments.size() + temporaries.size();
  tensor.place = wholeView(emitter, int(number), contents->shape());
  temporaries.push_back({tensor.type});
  for (const View::Axis &axis : tensor.place.axes)
    temporaries.back().shape.push_back(axis.extent);
  tensor.view = emitView(emitter, tensor.place, tensor.type);
  if (contents->origin != Tile::Origin::Empty)
    store(emitter, wholeOf(emitter, tensor), *contents);
}

View placeOf(Emitter &emitter, const Selection &access) {
  const View &outer = access.tensor->place, &part = *access.part;
  View place{outer.tensor, outer.start, part.axes};
  for (auto [start, axis] : llvm::zip_equal(part.start, outer.axes))
    if (axis.along >= 0)
      place.start[axis.along] =
          formulaOf(emitter, Symbol(place.start[axis.along]) + Symbol(start) * Symbol(axis.step));
  for (View::Axis &axis : place.axes)
    if (axis.along >= 0) {
      axis.step = formulaOf(emitter, Symbol(axis.step) * Symbol(outer.axes[axis.along].step));
      axis.along = outer.axes[axis.along].along;
    }
  return place;
}

} // namespace tilec::frontend
