//===- Body.cpp - A func's ops, and which values go through memory --------===//
#include "fusion/lower/Body.h"

#include "dialects/tile/Loops.h"
#include "dialects/tile/Rounding.h"
#include "fusion/lower/Inliner.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::fusion {

/// How many scatters `value` adds up, each perhaps scaled. The gradient of a tensor that is used in
/// slices has one for each.
static int scattersIn(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MulFOp>(op))
    return isa_and_present<tile::ScatterOp>(op);
  auto inOperand = [](Value each) { return each.hasOneUse() ? scattersIn(each) : 0; };
  return llvm::sum_of(llvm::map_range(op->getOperands(), inOperand));
}

/// Such a sum is narrowed, and so stored, before a reshape hides where its parts meet.
static void narrowBeforeViews(arith::TruncFOp cast) {
  SmallVector<Operation *> views;
  Value source = cast.getIn();
  for (; isa_and_present<tile::PermuteOp, tile::ReshapeOp>(source.getDefiningOp());
       source = views.back()->getOperand(0))
    views.push_back(source.getDefiningOp());
  if (views.empty() || scattersIn(source) < 2)
    return;
  OpBuilder builder(cast);
  views.push_back(cast);
  for (Operation *op : llvm::reverse(views)) {
    Operation *copy = builder.clone(*op);
    auto shaped = llvm::cast<RankedTensorType>((op == cast ? source : op->getResult(0)).getType());
    copy->setOperand(0, source);
    source = copy->getResult(0);
    source.setType(shaped.clone(getElementTypeOrSelf(cast.getType())));
  }
  cast.replaceAllUsesWith(source);
}

Body::Body(Pool &pool, tile::FuncOp func)
    : pool(pool), copy(func.clone()), symbols(func->getParentOp()), inputs(tile::inputsOf(func)) {
  IRRewriter rewriter(func.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *copy);
  llvm::for_each(llvm::to_vector(block().getOps<arith::TruncFOp>()), narrowBeforeViews);
  for (const manifest::Extent &extent : tile::extentsOf(func))
    named.push_back(termOf(pool, extent.value));
  for (tile::ParallelOp loop : llvm::to_vector(block().getOps<tile::ParallelOp>()))
    flatten(loop);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block())))
    if (isOpTriviallyDead(&op)) {
      rounds.erase(&op);
      derived.erase(&op);
      op.erase();
    }
  tile::chooseRounding(*copy);
  for (Operation &op : block()) {
    if (auto view = dyn_cast<tile::ViewOp>(op)) {
      const auto &input = inputs[cast<BlockArgument>(view.getPointer()).getArgNumber()];
      views[view] = fusion::viewOf(pool, std::get<manifest::View>(input));
    }
    if (auto scan = dyn_cast<tile::ScanOp>(op); scan && scan.removeReverseAttr())
      backwards.insert(scan);
    if (auto load = dyn_cast<tile::LoadOp>(op))
      ++accesses[pool.view(viewOf(load.getView())).tensor];
    if (auto launch = dyn_cast<tile::LaunchOp>(op))
      launchWrites[launch] = tile::writesOf(launch, kernelOf(launch));
    for (int tensor : writtenBy(&op))
      ++accesses[tensor];
  }
}

void Body::flatten(tile::ParallelOp loop) {
  Term count = extent(int64_t(loop.getRounds())), round = pool.axis(roundsExtent(pool, count), {});
  auto builder = OpBuilder::atBlockBegin(loop.getBody());
  loop.getBody()->getArgument(0).replaceAllUsesWith(
      tile::ProgramIdOp::create(builder, loop.getLoc(), builder.getI64Type(), 0));
  std::vector<manifest::Extent> spelled = tile::extentsOf(*copy);
  for (auto [place, op] : llvm::enumerate(loop.getOps<tile::RaggedOp>())) {
    int64_t number = -1 - int64_t(op.getExtent());
    auto length = op.getLength().getDefiningOp<arith::SubIOp>();
    if (length && op->hasAttr(tile::apartName))
      starts[-1 - number] = length.getRhs();
    named[number] = raggedExtent(pool, pool.max(named[number], pool.integer(0)),
                                 op.getShared() ? count : pool.integer(1), int(place),
                                 spelled[number].text, op->hasAttr(tile::apartName));
    lengths[-1 - number] = op.getLength();
  }
  for (Operation &op : *loop.getBody())
    rounds[&op] = round;
  if (loop->hasAttr(tile::derivedName))
    derived.insert_range(llvm::make_pointer_range(*loop.getBody()));
  block().getOperations().splice(loop->getIterator(), loop.getBody()->getOperations());
  loop.erase();
}

Terms Body::shapeOf(Value value) const {
  return llvm::map_to_vector<4>(tile::shapeOf(value.getType()),
                                [&](int64_t each) { return extent(each); });
}

std::optional<Body::Packing> Body::packingOf(Value value) const {
  ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
  auto isRagged = [&](int64_t extent) { return lengths.contains(extent); };
  const int64_t *found = llvm::find_if(shape, isRagged);
  if (llvm::count_if(shape, isRagged) != 1 || !starts.contains(*found))
    return std::nullopt;
  size_t axis = found - shape.begin();
  return Packing{axis, starts.at(*found), pool.integer(tile::spreadOf(shape, axis))};
}

Terms Body::axesOf(Value value) const {
  Terms axes;
  for (Term extent : shapeOf(value))
    axes.push_back(pool.axis(extent, axes));
  return axes;
}

SmallVector<int> Body::writtenBy(Operation *op) const {
  if (isa<tile::StoreOp, tile::AtomicOp>(op))
    return {pool.view(viewOf(op->getOperand(1))).tensor};
  return launchWrites.lookup(op);
}

Operation *Body::homeOf(Value value) const {
  for (OpOperand &use : value.getUses()) {
    auto store = dyn_cast<tile::StoreOp>(use.getOwner());
    if (!store || use.getOperandNumber() != 0 || store.getMask() || roundOf(store))
      continue;
    const View &view = pool.view(viewOf(store.getView()));
    auto extents = llvm::map_range(view.axes, [](const View::Axis &axis) { return axis.extent; });
    Terms axes = axesOf(value);
    if (accesses.lookup(view.tensor) == 1 && llvm::equal(extents, shapeOf(value)) &&
        Inliner(*this).indicesOf(store, axes) == axes)
      return store;
  }
  return nullptr;
}

Value Body::addTemporary(ImplicitLocOpBuilder &builder, Value model) {
  Type element = getElementTypeOrSelf(model);
  Value pointer = block().addArgument(builder.getType<tile::PointerType>(), builder.getLoc());
  Value view = tile::ViewOp::create(
      builder, builder.getType<tile::ViewType>(element, shapeOf(model).size()), pointer, {});
  views[view] = pool.addTemporary(element, shapeOf(model));
  purposes[pool.view(views[view]).tensor] = "a gradient is added to it atomically";
  return view;
}

bool Body::materialise(Value value) {
  if (isMaterialised(value))
    return false;
  Operation *store = homeOf(value);
  Type element = getElementTypeOrSelf(value);
  element = element.isInteger(1) ? pool.builder.getI8Type() : element;
  Terms shape = shapeOf(value);
  if (auto packing = packingOf(value))
    shape[packing->axis] = pool.multiply((*shape[packing->axis])[0], packing->spread);
  else if (Term round = roundOf(value.getDefiningOp()))
    shape.insert(shape.begin(), round->extent());
  int view = store ? viewOf(store->getOperand(1)) : pool.addTemporary(element, shape);
  materialised.insert({value, {view, store}});
  return true;
}

bool Body::isRoot(Operation *op) const {
  if (auto store = dyn_cast<tile::StoreOp>(op))
    return !isMaterialised(store.getValue()) ||
           materialised.find(store.getValue())->second.store != op;
  return isa<tile::AtomicOp, tile::LaunchOp, tile::PrintOp, tile::AssertOp>(op) ||
         llvm::any_of(op->getResults(), [&](Value result) { return isMaterialised(result); });
}

SetVector<Operation *> Body::coneOf(Operation *root) const {
  SetVector<Operation *> cone;
  cone.insert(root);
  auto add = [&](Value value) {
    if (value && value.getDefiningOp() && !isMaterialised(value))
      cone.insert(value.getDefiningOp());
  };
  for (size_t next = 0; next < cone.size(); ++next) {
    llvm::for_each(cone[next]->getOperands(), add);
    for (Value each : llvm::concat<Value>(cone[next]->getOperands(), cone[next]->getResults()))
      for (int64_t extent : tile::shapeOf(each.getType()))
        add(lengthOf(extent));
  }
  return cone;
}

bool mayReorder(Operation *op) {
  using enum arith::AtomicRMWKind;
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  return isa<tile::DotOp, tile::ScanOp, tile::ScatterOp>(op) ||
         (reduce && llvm::is_contained({addf, mulf}, reduce.getKind()));
}

SmallVector<int> linesOf(Location location) {
  SmallVector<int> lines;
  StringAttr file;
  for (SmallVector<Location> work{location}; !work.empty();) {
    Location each = work.pop_back_val();
    if (auto call = dyn_cast<CallSiteLoc>(each)) {
      work.append({call.getCallee(), call.getCaller()});
    } else if (auto place = each->findInstanceOf<FileLineColLoc>()) {
      file = file ? file : place.getFilename();
      if (place.getFilename() == file)
        lines.push_back(place.getLine());
    }
  }
  return lines;
}

int lineOf(Location location) {
  SmallVector<int> lines = linesOf(location);
  return lines.empty() ? 0 : lines[0];
}

} // namespace tilec::fusion
