//===- Memory.cpp - The gradients of tensors, which stores change ---------===//
#include "gradient/Memory.h"

#include "gradient/Temporary.h"

using namespace mlir;

namespace tilec::gradient {

const manifest::View &Memory::placeOf(Value view) {
  auto pointer = cast<BlockArgument>(view.getDefiningOp<tile::ViewOp>().getPointer());
  if (!places.contains(pointer.getArgNumber()))
    for (auto [number, input] : llvm::enumerate(tile::inputsOf(funcOf(builder))))
      if (const auto *place = std::get_if<manifest::View>(&input))
        places.emplace(number, *place);
  return places.at(pointer.getArgNumber());
}

Shape Memory::shapeOf(const manifest::View &view) {
  return llvm::map_to_vector<4>(
      view.axes, [&](const auto &axis) { return tile::extentFor(funcOf(builder), axis.extent); });
}

Shape Memory::shapeOf(int tensor) {
  auto [known, isNew] = shapes.try_emplace(tensor);
  if (!isNew)
    return known->second;
  std::vector<manifest::Argument> arguments = tile::signatureOf(funcOf(builder)).arguments;
  std::vector<manifest::Expr> extents;
  if (tensor < std::ssize(arguments))
    for (const manifest::Extent &extent : arguments[tensor].shape)
      extents.push_back(extent.value);
  else
    extents = tile::temporariesOf(funcOf(builder))[tensor - arguments.size()].shape;
  for (const manifest::Expr &extent : extents)
    known->second.push_back(tile::extentFor(funcOf(builder), extent));
  return known->second;
}

bool Memory::isWhole(const manifest::View &view) {
  for (auto [number, axis] : llvm::enumerate(view.axes))
    if (axis.along != int(number) || axis.step != manifest::Expr::constant(1) ||
        view.start[number] != manifest::Expr::constant(0))
      return false;
  return shapeOf(view) == shapeOf(view.tensor);
}

Vars Memory::indicesOf(const manifest::View &view) {
  Shape shape = shapeOf(view);
  auto number = [&](const manifest::Expr &value) {
    return Var(builder, tile::inputFor(funcOf(builder), value)).broadcast(shape);
  };
  Vars indices = llvm::map_to_vector<3>(view.start, number);
  for (auto [place, axis] : llvm::enumerate(view.axes)) {
    if (axis.along < 0)
      continue;
    Var step = number(axis.step), &index = indices[axis.along];
    Var offset = step.make<arith::MulIOp>(step.coordinates(place).ir, step.ir);
    index = index.make<arith::AddIOp>(index.ir, offset.ir);
  }
  return indices;
}

Var Memory::toView(Var whole, const manifest::View &view) {
  return !whole || isWhole(view) ? whole : whole.gather(indicesOf(view), shapeOf(view));
}

Var Memory::toTensor(Var part, const manifest::View &view) {
  return isWhole(view) ? part : part.scatter(indicesOf(view), shapeOf(view.tensor));
}

SmallVector<int> Memory::filledBy(Operation *op) {
  if (auto launch = dyn_cast<tile::LaunchOp>(op))
    return tile::writesOf(launch, tile::kernelOf(launch));
  auto store = dyn_cast<tile::StoreOp>(op);
  if (!store || store.getMask() || isa<tile::ParallelOp>(op->getParentOp()))
    return {};
  const manifest::View &view = placeOf(store.getView());
  Var value(builder, store.getValue());
  bool fills = value.isNamedBy(varsOf(builder, store.getIndices())) && isWhole(view) &&
               value.shape() == ArrayRef(shapeOf(view));
  return SmallVector<int>(fills, view.tensor);
}

bool Memory::watch(Value input, ArrayRef<Operation *> ops) {
  auto load = input.getDefiningOp<tile::LoadOp>();
  if (!load || load.getMask() ||
      !Var(builder, input).isNamedBy(varsOf(builder, load.getIndices())) ||
      tile::shapeOf(input.getType()) != ArrayRef(shapeOf(placeOf(load.getView()))))
    return false;
  int number = placeOf(load.getView()).tensor;
  Watch &watch = tensors[number].watches.emplace_back(load);
  for (Operation *op : ops)
    if (op->isBeforeInBlock(load) && llvm::is_contained(filledBy(op), number))
      watch.lastFilled = op;
  tensors[number].isActive |= !watch.lastFilled;
  return true;
}

bool Memory::spread(Operation *op, bool throughOperands) {
  bool depends = throughOperands;
  if (isa<tile::ParallelOp>(op)) {
    for (const auto &[number, tensor] : tensors)
      if (tensor.isActive)
        activeBefore.insert({number, op});
  } else if (auto launch = dyn_cast<tile::LaunchOp>(op)) {
    for (const manifest::Operand &operand : tile::launchOf(launch).operands)
      if (const auto *view = std::get_if<manifest::View>(&operand))
        depends |= tensors[view->tensor].isActive;
  } else if (isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(op)) {
    bool &isActive = tensors[placeOf(op->getOperand(writes(op) ? 1 : 0)).tensor].isActive;
    depends |= isActive && !isa<tile::StoreOp>(op);
    isActive |= depends && writes(op);
  }
  for (int tensor : filledBy(op))
    tensors[tensor].isActive =
        depends || std::ranges::count(tensors[tensor].watches, op, &Watch::lastFilled) > 0;
  return depends;
}

bool Memory::isWatchedAfter(int tensor, Operation *loop) {
  return llvm::any_of(tensors[tensor].watches, [&](const Watch &watch) {
    return !watch.isSettled && loop->isBeforeInBlock(watch.load);
  });
}

void Memory::settle(Tensor &tensor, Operation *write, Var written) {
  for (Watch &watch : tensor.watches) {
    if (watch.isSettled || (write && watch.load->isBeforeInBlock(write)))
      continue;
    watch.settled = accumulate(watch.settled, tensor.gradient.onlyWhere(watch.open & written));
    watch.isSettled = !written;
    watch.open = written ? watch.open & ~written : Var();
  }
}

std::optional<Var> Memory::found(Value input) {
  for (Tensor &tensor : llvm::make_second_range(tensors))
    for (const Watch &watch : tensor.watches)
      if (watch.load == input.getDefiningOp()) {
        settle(tensor, nullptr, {});
        return toView(watch.settled, placeOf(watch.load->getOperand(0)));
      }
  return std::nullopt;
}

Var Memory::isReached(tile::LoadOp op) {
  Var all = Var(builder, arith::ConstantOp::create(builder, builder.getBoolAttr(true)))
                .broadcast(shapeOf(placeOf(op.getView())));
  return all.gather(varsOf(builder, op.getIndices()), tile::shapeOf(op.getType())) &
         Var(builder, op.getMask());
}

void Memory::load(tile::LoadOp op, Var gradient) {
  const manifest::View &view = placeOf(op.getView());
  Var part = gradient.onlyWhere({builder, op.getMask()})
                 .scatter(varsOf(builder, op.getIndices()), shapeOf(view));
  Var &total = tensors[view.tensor].gradient;
  total = accumulate(total, toTensor(part, view));
}

template <typename Op>
Var Memory::write(Op op) {
  const manifest::View &view = placeOf(op.getView());
  Tensor &tensor = tensors[view.tensor];
  if (!tensor.gradient && tensor.watches.empty())
    return {};
  Var value(builder, op.getValue()), mask(builder, op.getMask()), written;
  Vars indices = varsOf(builder, op.getIndices());
  if (filledBy(op).empty()) {
    Var hits = toTensor(value.constant(1).onlyWhere(mask).scatter(indices, shapeOf(view)), view);
    written = compare(arith::CmpFPredicate::OGT, hits, 0);
  }
  settle(tensor, op, written);
  if (!tensor.gradient)
    return {};
  Var taken = toView(tensor.gradient, view).gather(indices, value.shape()).onlyWhere(mask);
  if (isa<tile::StoreOp>(op))
    tensor.gradient = written ? tensor.gradient.onlyWhere(~written) : Var();
  return taken;
}

template Var Memory::write(tile::StoreOp);
template Var Memory::write(tile::AtomicOp);

bool Memory::launch(tile::LaunchOp op) {
  bool matters = false;
  for (int number : filledBy(op)) {
    settle(tensors[number], op, {});
    matters |= bool(tensors[number].gradient);
  }
  return matters;
}

} // namespace tilec::gradient
