//===- Temporary.cpp - A tensor that a gradient adds to the workspace -----===//
#include "gradient/Temporary.h"

#include "dialects/tile/ElementTypes.h"

using namespace mlir;

namespace tilec::gradient {

using manifest::Expr;

tile::FuncOp funcOf(const OpBuilder &builder) {
  return builder.getBlock()->getParent()->getParentOfType<tile::FuncOp>();
}

manifest::View placeOf(Value view) {
  auto op = view.getDefiningOp<tile::ViewOp>();
  return std::get<manifest::View>(tile::inputsOf(
      op->getParentOfType<tile::FuncOp>())[cast<BlockArgument>(op.getPointer()).getArgNumber()]);
}

Var zeros(ImplicitLocOpBuilder &builder, Type element, ArrayRef<int64_t> shape) {
  return Var(builder, arith::ConstantOp::create(builder, builder.getZeroAttr(element)))
      .broadcast(shape);
}

Var load(ImplicitLocOpBuilder &builder, Value view, ArrayRef<Var> indices,
         ArrayRef<int64_t> shape) {
  Type type = tile::typeOf(shape, cast<tile::ViewType>(view.getType()).getElementType());
  return {builder,
          tile::LoadOp::create(builder, type, view, valuesOf(indices), Value(), Value(), nullptr)};
}

void store(Var value, Value view, ArrayRef<Var> indices, Var mask) {
  tile::StoreOp::create(*value.builder, value.ir, view, valuesOf(indices), mask.ir, nullptr);
}

Temporary::Temporary(ImplicitLocOpBuilder &builder, Type element, ArrayRef<int64_t> shape)
    : shape(shape), builder(&builder), element(element) {
  tile::FuncOp func = funcOf(builder);
  manifest::Signature signature = tile::signatureOf(func);
  std::vector<manifest::Temporary> all = tile::temporariesOf(func);
  tensor = int(signature.arguments.size() + all.size());
  manifest::Temporary &added = all.emplace_back(*tile::elementTypeOf(element));
  manifest::View whole;
  for (int64_t extent : shape) {
    added.shape.push_back(tile::valueOfExtent(func, extent));
    whole.axes.push_back({added.shape.back(), int(whole.start.size())});
    whole.start.push_back(Expr::constant(0));
  }
  tile::describe(func, signature, tile::hintsOf(func), all, tile::inputsOf(func));
  view = viewLike(whole);
}

Value Temporary::viewLike(manifest::View place) const {
  tile::FuncOp func = funcOf(*builder);
  place.tensor = tensor;
  auto sizes = llvm::map_to_vector(place.axes, [&](const manifest::View::Axis &axis) {
    return tile::inputFor(func,
                          axis.extent.op == manifest::Op::Dimension
                              ? axis.extent
                              : Expr::apply(manifest::Op::Max, {Expr::constant(0), axis.extent}));
  });
  return tile::ViewOp::create(*builder, builder->getType<tile::ViewType>(element, sizes.size()),
                              tile::inputFor(func, place), sizes);
}

void Temporary::fill(Var value) const {
  value = value ? value.to(element).broadcast(shape) : zeros(*builder, element, shape);
  store(value, view, value.coordinates());
}

Var Temporary::read() const {
  return load(*builder, view, zeros(*builder, element, shape).coordinates(), shape);
}

} // namespace tilec::gradient
