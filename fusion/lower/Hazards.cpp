//===- Hazards.cpp - Stores what inlining would read too late -------------===//
//
// Inlining moves a load to the kernel that needs it. That is wrong if its tensor
// is written in between, or by that very kernel at other indices. Nor may it
// repeat a sum whose very bits matter.
//
//===----------------------------------------------------------------------===//
#include "fusion/lower/Inliner.h"
#include "fusion/lower/Lower.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Materialises each load that a root would otherwise make after its tensor has been written.
bool materialiseStaleLoads(Body &body) {
  bool changed = false;
  DenseMap<int, Operation *> lastWrite;
  for (Operation &root : body.block()) {
    if (body.isRoot(&root))
      for (Operation *op : body.coneOf(&root))
        if (auto load = dyn_cast<tile::LoadOp>(op)) {
          Operation *write = lastWrite.lookup(body.pool.view(body.viewOf(load.getView())).tensor);
          if (write && op->isBeforeInBlock(write))
            changed |= body.materialise(load);
        }
    for (int tensor : body.writtenBy(&root))
      lastWrite[tensor] = &root;
  }
  return changed;
}

/// Materialises the operands of a write that read other elements of the same tensor.
bool materialiseRacingOperands(Body &body) {
  bool changed = false;
  for (Operation &root : body.block()) {
    if (!isa<tile::StoreOp, tile::AtomicOp>(root) || !body.isRoot(&root))
      continue;
    Inliner inliner(body);
    if (!races(body.pool, inliner.formulaOf(&root)))
      continue;
    Terms axes = body.axesOf(root.getOperand(0));
    for (Value operand : root.getOperands())
      if (!isa<tile::ViewType>(operand.getType()) &&
          body.pool.tensorsIn(inliner.element(operand, axes), Kind::Read)
              .contains(body.writtenBy(&root)[0]))
        changed |= body.materialise(operand);
  }
  return changed;
}

} // namespace

bool pinRepeatedSums(Body &body, ArrayRef<Group> groups) {
  bool found = false;
  DenseSet<std::pair<Operation *, Operation *>> seen;
  for (const Group &group : groups)
    for (Operation *cast : llvm::make_filter_range(group.ops, llvm::IsaPred<arith::BitcastOp>)) {
      SetVector<Operation *> cone;
      cone.insert(cast);
      for (size_t next = 0; next < cone.size(); ++next)
        for (Value operand : cone[next]->getOperands()) {
          Operation *op = operand.getDefiningOp();
          if (!group.ops.contains(op) || !cone.insert(op) || !mayReorder(op) ||
              seen.insert({cast, op}).second || !body.isMaterialised(operand))
            continue;
          found |= !std::exchange(body.materialised.find(operand)->second.isPinned, true);
        }
    }
  return found;
}

void materialiseHazards(Body &body) {
  while (materialiseStaleLoads(body) || materialiseRacingOperands(body)) {
  }
}

} // namespace tilec::fusion
