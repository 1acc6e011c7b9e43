//===- Body.cpp - A func's ops, and which values go through memory --------===//
#include "fusion/lower/Body.h"

#include "dialects/tile/Rounding.h"
#include "fusion/lower/Inliner.h"
#include "fusion/terms/Sizes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::fusion {

Body::Body(Pool &pool, tile::FuncOp func)
    : pool(pool), copy(func.clone()), symbols(func->getParentOp()), inputs(tile::inputsOf(func)) {
  IRRewriter rewriter(func.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *copy);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block())))
    if (isOpTriviallyDead(&op))
      op.erase();
  tile::chooseRounding(*copy);

  for (const manifest::Extent &extent : tile::extentsOf(func))
    named.push_back(termOf(pool, extent.value));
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

Terms Body::shapeOf(Value value) const {
  return llvm::map_to_vector<4>(tile::shapeOf(value.getType()),
                                [&](int64_t each) { return extent(each); });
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
    if (!store || use.getOperandNumber() != 0 || store.getMask())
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
  int view = store ? viewOf(store->getOperand(1)) : pool.addTemporary(element, shapeOf(value));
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
  for (size_t next = 0; next < cone.size(); ++next)
    for (Value operand : cone[next]->getOperands())
      if (operand.getDefiningOp() && !isMaterialised(operand))
        cone.insert(operand.getDefiningOp());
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
