//===- Rounds.cpp - The gradient of a `parallel` loop ---------------------===//
#include "gradient/Rounds.h"

#include "dialects/tile/Loops.h"
#include "gradient/Differentiate.h"
#include "gradient/Tape.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

/// On an atomic that a gradient has added to a loop.
constexpr StringLiteral shareName = "tile.share";

void addShare(Var value, Value view, ArrayRef<Var> indices) {
  ImplicitLocOpBuilder &builder = *value.builder;
  tile::AtomicOp::create(builder, value.ir.getType(), arith::AtomicRMWKind::addf, value.ir, view,
                         valuesOf(indices), Value(), Value(), false, false, nullptr)
      ->setAttr(shareName, builder.getUnitAttr());
}

/// What a loop does to one tensor.
struct Uses {
  int loads = 0, stores = 0, atomics = 0;
  Type element;
};

} // namespace

Rounds::Rounds(ImplicitLocOpBuilder &builder, Memory &memory, tile::ParallelOp forward)
    : builder(builder), memory(memory), forward(forward), slices(forward) {
  std::map<int, Uses> all;
  for (Operation &op : *forward.getBody())
    if (isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(op)) {
      Value view = op.getOperand(Memory::writes(&op) ? 1 : 0);
      Uses &uses = all[memory.placeOf(view).tensor];
      ++(isa<tile::LoadOp>(op) ? uses.loads : isa<tile::StoreOp>(op) ? uses.stores : uses.atomics);
      uses.element = cast<tile::ViewType>(view.getType()).getElementType();
    }
  for (const auto &[tensor, uses] : all) {
    if (uses.stores + uses.atomics == 0 || !isa<FloatType>(uses.element))
      continue;
    if (memory.isWatchedAfter(tensor, forward))
      throw Obstacle{forward.getLoc(), "a gradient cannot be taken by a tensor that this loop "
                                       "writes; copy it to another name after the loop"};
    // One store to a tensor that held nothing of the inputs simply takes its gradient.
    bool isOnlyWritten =
        uses.stores == 0 || (uses.stores + uses.atomics == 1 && !memory.wasActive(tensor, forward));
    if (uses.loads == 0 && (isOnlyWritten || !memory.gradientOf(tensor)))
      overwritten.append(uses.stores > 0, tensor);
    else
      kept.try_emplace(tensor, builder, widened(uses.element), memory.shapeOf(tensor))
          .first->second.fill(memory.gradientOf(tensor));
  }
  backward = tile::ParallelOp::create(builder, forward.getRounds());
  end = builder.saveInsertionPoint();
  backward.getRegion().emplaceBlock().addArgument(builder.getI64Type(), builder.getLoc());
  builder.setInsertionPointToEnd(backward.getBody());
}

Var Rounds::total(Var gradient) {
  auto [values, factor] = gradient.wide().unscaled();
  Vars indices;
  if (auto scatter = values.ir.getDefiningOp<tile::ScatterOp>()) {
    values = values.with(scatter.getValues());
    indices = varsOf(builder, scatter.getIndices());
  } else {
    indices = values.coordinates();
  }
  Temporary sums = beforehand([&] {
    Temporary made(builder, values.element(), gradient.shape());
    made.fill({});
    return made;
  });
  if (slices.areOwn(valuesOf(indices), values.shape()))
    store(values, sums.view, indices);
  else
    addShare(values, sums.view, indices);
  return afterwards([&] { return sums.read().scaled(factor); });
}

Value Rounds::gradientViewOf(Value view) {
  const manifest::View &place = memory.placeOf(view);
  auto found = kept.find(place.tensor);
  return found == kept.end() ? Value() : beforehand([&] { return found->second.viewLike(place); });
}

void Rounds::load(tile::LoadOp op, Var gradient) {
  const manifest::View &place = memory.placeOf(op.getView());
  Vars indices = varsOf(builder, op.getIndices());
  Var part = gradient.onlyWhere({builder, op.getMask()}).wide();
  if (Value view = gradientViewOf(op.getView()); !view) {
    Var sum = total(part.scatter(indices, memory.shapeOf(place)));
    Var &all = memory.gradientOf(place.tensor);
    all = afterwards([&] { return accumulate(all, memory.toTensor(sum, place)); });
  } else if (slices.areOwn(op.getIndices(), part.shape())) {
    store(gradient::load(builder, view, indices, part.shape()) + part, view, indices);
  } else {
    addShare(part, view, indices);
  }
}

template <typename Op>
Var Rounds::write(Op op) {
  const manifest::View &place = memory.placeOf(op.getView());
  Var value(builder, op.getValue()), mask(builder, op.getMask());
  Vars indices = varsOf(builder, op.getIndices());
  if (Value view = gradientViewOf(op.getView())) {
    Var taken = gradient::load(builder, view, indices, value.shape());
    if (isa<tile::StoreOp>(op))
      store(taken.constant(0), view, indices, mask);
    return taken.onlyWhere(mask);
  }
  Var all = beforehand([&] { return memory.toView(memory.gradientOf(place.tensor), place); });
  return all ? all.gather(indices, value.shape()).onlyWhere(mask) : Var();
}

template Var Rounds::write(tile::StoreOp);
template Var Rounds::write(tile::AtomicOp);

void Rounds::finish() {
  builder.restoreInsertionPoint(end);
  for (int tensor : overwritten)
    memory.gradientOf(tensor) = {};
  for (const auto &[tensor, temporary] : kept)
    memory.gradientOf(tensor) = temporary.read();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*backward.getBody())))
    if (isOpTriviallyDead(&op))
      op.erase();
  if (backward.getBody()->empty())
    return backward.erase();
  replay(memory, builder, slices, forward, backward);
  for (tile::ParallelOp loop : {forward, backward})
    loop->setAttr(tile::derivedName, builder.getUnitAttr());
  for (auto [first, second] :
       llvm::zip(forward.getOps<tile::RaggedOp>(), backward.getOps<tile::RaggedOp>()))
    if (slices.startOf(int64_t(first.getExtent())))
      for (tile::RaggedOp ragged : {first, second})
        ragged->setAttr(tile::apartName, builder.getUnitAttr());
}

void makeDeterministic(tile::FuncOp func) {
  func.setUnordered(false);
  func.walk([](tile::AtomicOp share) {
    if (!share->hasAttr(shareName))
      return;
    auto loop = cast<tile::ParallelOp>(share->getParentOp());
    manifest::View place = placeOf(share.getView());
    if (llvm::any_of(*loop.getBody(), [&](Operation &op) {
          return isa<tile::LoadOp>(op) && placeOf(op.getOperand(0)).tensor == place.tensor;
        }))
      throw Obstacle{share.getLoc(),
                     "this read has no deterministic gradient, since its `parallel` loop also "
                     "writes the tensor; write it in one loop, and read it in the next"};
    ImplicitLocOpBuilder builder(share.getLoc(), loop);
    Var values(builder, share.getValue());
    Shape shape = llvm::map_to_vector<4>(place.axes, [&](const manifest::View::Axis &axis) {
      return tile::extentFor(funcOf(builder), axis.extent);
    });
    Shape stacked = shape;
    stacked.insert(stacked.begin(), int64_t(loop.getRounds()));
    Temporary parts(builder, values.element(), stacked);

    builder.setInsertionPoint(share);
    Var part = values.scatter(varsOf(builder, share.getIndices()), shape);
    Vars indices = part.coordinates();
    indices.insert(indices.begin(), part.with(loop.getBody()->getArgument(0)).broadcast(shape));
    store(part, parts.view, indices);

    builder.setInsertionPointAfter(loop);
    Var sum = parts.read().sumTo(shape);
    store(sum, share.getView(), sum.coordinates());
    share.erase();
  });
}

} // namespace tilec::gradient
