//===- Interface.cpp - What a derived kernel takes, and is launched with --===//
#include "fusion/emit/Interface.h"

#include "dialects/tile/Overlap.h"
#include "dialects/tile/TileDialect.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {

using manifest::Expr;

Interface::Interface(Pool &pool, Location location) : pool(pool) {
  derived.kernel.module = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(derived.kernel.module->getBody());
  function = func::FuncOp::create(builder, location, "derived", builder.getFunctionType({}, {}));
  function.addEntryBlock();
}

Value Interface::addArgument(Type type, manifest::Argument argument, manifest::Operand operand) {
  size_t place = derived.launch.operands.size();
  argument.name = "a" + std::to_string(place);
  derived.kernel.signature.arguments.push_back(std::move(argument));
  derived.launch.operands.push_back(std::move(operand));
  return entry().insertArgument(place, type, function.getLoc());
}

Expr Interface::declareExtent(Term extent) {
  if (std::optional<int64_t> known = extent->integer())
    return Expr::constant(std::max<int64_t>(*known, 0));
  if (!llvm::is_contained(dimensions, extent)) {
    derived.kernel.signature.dimensions.push_back("D" + std::to_string(dimensions.size()));
    derived.launch.dimensions.push_back(exprOf(pool, extent));
    dimensions.push_back(extent);
    entry().addArgument(extent->type, function.getLoc());
  }
  return Expr::dimension(llvm::find(dimensions, extent) - dimensions.begin());
}

Value Interface::extent(Term extent) {
  Expr declared = declareExtent(extent);
  if (declared.op == manifest::Op::Dimension)
    return entry().getArgument(derived.launch.operands.size() + declared.index);
  auto builder = OpBuilder::atBlockBegin(&entry());
  return arith::ConstantIntOp::create(builder, function.getLoc(), std::get<int64_t>(declared.value),
                                      64);
}

Value Interface::input(Term input) {
  const Expr &expr = pool.input(input->number);
  if (expr.op == manifest::Op::Dimension && input->type.isInteger(64))
    return extent(input);
  if (!scalars.contains(input))
    scalars[input] = addArgument(input->type, {.type = elementTypeOf(input->type)}, expr);
  return scalars[input];
}

Value Interface::view(int number, manifest::Mode mode) {
  manifest::Signature &signature = derived.kernel.signature;
  if (auto known = views.find(number); known != views.end()) {
    manifest::Mode &declared = signature.arguments[known->second.second].mode;
    declared = declared == mode ? mode : manifest::Mode::InOut;
    return known->second.first;
  }
  const View &view = pool.view(number);
  manifest::Argument argument{
      .isTensor = true, .mode = mode, .type = pool.typeOfTensor(view.tensor)};
  SmallVector<Value> extents;
  for (const View::Axis &axis : view.axes) {
    argument.shape.push_back({declareExtent(axis.extent), spell(pool, axis.extent), ""});
    extents.push_back(extent(axis.extent));
  }
  auto builder = OpBuilder::atBlockEnd(&entry());
  Value pointer =
      addArgument(builder.getType<tile::PointerType>(), argument, manifestOf(pool, view));
  Value made = tile::ViewOp::create(builder, function.getLoc(),
                                    builder.getType<tile::ViewType>(view.element, extents.size()),
                                    pointer, extents);
  views[number] = {made, signature.arguments.size() - 1};
  return made;
}

void Interface::addGridAxis(ArrayRef<std::pair<Term, int64_t>> extentsAndTiles) {
  Expr count = Expr::constant(1);
  for (auto [extent, tile] : extentsAndTiles) {
    Expr blocks = Expr::apply(manifest::Op::CeilDiv, {declareExtent(extent), Expr::constant(tile)});
    count = Expr::apply(manifest::Op::Multiply, {count, blocks});
  }
  derived.kernel.signature.grid.push_back(count);
}

Derived Interface::finish() {
  const manifest::Signature &signature = derived.kernel.signature;
  if (signature.grid.empty())
    addGridAxis({});
  auto builder = OpBuilder::atBlockEnd(&entry());
  func::ReturnOp::create(builder, function.getLoc());
  function.setType(builder.getFunctionType(entry().getArgumentTypes(), {}));
  function->setAttr(tile::numArgumentsName, builder.getI32IntegerAttr(signature.arguments.size()));
  function->setAttr(tile::gridRankName, builder.getI32IntegerAttr(signature.grid.size()));
  function->setAttr(tile::derivedName, builder.getUnitAttr());
  return std::move(derived);
}

} // namespace tilec::fusion
