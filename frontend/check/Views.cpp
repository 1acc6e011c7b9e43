//===- Views.cpp - Where a func's tensors are in memory -------------------===//
#include "frontend/check/Views.h"

#include "frontend/check/Memory.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;
using manifest::View;

Formula formulaOf(Emitter &emitter, const Symbol &integer) {
  if (!integer.knownAtLaunch())
    emitter.fail(Mistake::Limit, "this view takes too much arithmetic to find at launch");
  return integer.expr();
}

/// Joins conditions with `And` or `Or`, leaving out those that are known.
class Junction {
public:
  explicit Junction(Op op) : op(op), result(Formula::constant(op == Op::And)) {}

  void add(const Formula &condition) {
    Formula neutral = Formula::constant(op == Op::And), decided = Formula::constant(op != Op::And);
    if (result == neutral || condition == decided)
      result = condition;
    else if (result != decided && condition != neutral)
      result = Formula::apply(op, {result, condition});
  }

  const Formula &formula() const { return result; }

private:
  Op op;
  Formula result;
};

Formula isLess(Emitter &emitter, const Symbol &a, const Symbol &b) {
  if (std::optional<int64_t> excess = a.distanceFrom(b))
    return Formula::constant(*excess < 0);
  return Formula::apply(Op::Less, {formulaOf(emitter, a), formulaOf(emitter, b)});
}

Formula emptyOrInside(Emitter &emitter, const Access &access) {
  const View &part = *access.part;
  Symbol one = Symbol::of(1);
  Junction fine(Op::Or), inside(Op::And);
  std::vector<Symbol> last(part.start.begin(), part.start.end());
  for (const View::Axis &axis : part.axes) {
    fine.add(isLess(emitter, Symbol(axis.extent), one));
    if (axis.along >= 0)
      last[axis.along] = last[axis.along] + (Symbol(axis.extent) - one) * Symbol(axis.step);
  }
  for (auto [first, end, extent] :
       llvm::zip_equal(part.start, last, shapeOf(emitter, *access.tensor))) {
    inside.add(isLess(emitter, Symbol::of(-1), Symbol(first)));
    inside.add(isLess(emitter, end, sizeOf(emitter, extent).unclamped()));
  }
  fine.add(inside.formula());
  return fine.formula();
}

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

Access wholeOf(Emitter &emitter, const Tensor &tensor) {
  Access access{&tensor, shapeOf(emitter, tensor)};
  for (int64_t axis : llvm::seq<int64_t>(access.shape.size()))
    access.indices.push_back(emitter.coordinates(access.shape, axis));
  access.part = wholeView(emitter, 0, access.shape);
  return access;
}

mlir::Value emitView(Emitter &emitter, const View &place, DType type) {
  mlir::MLIRContext *context = emitter.builder.getContext();
  mlir::Value pointer = emitter.input(tile::PointerType::get(context), place);
  if (!pointer.use_empty())
    return pointer.user_begin()->getResult(0);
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
  std::vector<manifest::Temporary> &temporaries = emitter.instance.func->temporaries;
  size_t number = emitter.instance.signature.arguments.size() + temporaries.size();
  tensor.place = wholeView(emitter, int(number), contents->shape());
  temporaries.push_back({tensor.type});
  for (const View::Axis &axis : tensor.place.axes)
    temporaries.back().shape.push_back(axis.extent);
  tensor.view = emitView(emitter, tensor.place, tensor.type);
  if (contents->origin != Tile::Origin::Empty)
    store(emitter, wholeOf(emitter, tensor), *contents);
}

View placeOf(Emitter &emitter, const Access &access) {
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

bool isAlwaysInside(Emitter &emitter, const Access &access) {
  return emptyOrInside(emitter, access) == Formula::constant(1);
}

void requireInside(Emitter &emitter, const Access &access, const std::string &message) {
  Formula fine = emptyOrInside(emitter, access);
  if (fine == Formula::constant(0))
    emitter.fail(Mistake::Subscript, message);
  if (fine != Formula::constant(1))
    emitter.requireAtLaunch(fine, message);
}

} // namespace tilec::frontend
