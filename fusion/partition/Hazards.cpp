//===- Hazards.cpp - Stores what inlining would read too late -------------===//
//
// Inlining moves a load to the kernel that needs it. That is wrong if its tensor
// is written in between, or by that very kernel at other indices.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Hazards.h"

#include "fusion/partition/Inliner.h"
#include "fusion/terms/NormalForm.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Materialises each load that a root would otherwise make after its tensor has been written.
bool materialiseStaleLoads(Body &body, Materialiser &materialiser) {
  bool changed = false;
  DenseMap<int, Operation *> lastWrite;
  for (Operation &root : body.block()) {
    if (body.isRoot(&root))
      for (Operation *op : body.coneOf(&root))
        if (auto load = dyn_cast<tile::LoadOp>(op)) {
          Operation *write = lastWrite.lookup(body.pool.view(body.viewOf(load.getView())).tensor);
          if (write && op->isBeforeInBlock(write))
            changed |=
                materialiser.materialise(load, "its tensor is overwritten before it is used");
        }
    for (int tensor : body.writtenBy(&root))
      lastWrite[tensor] = &root;
  }
  return changed;
}

/// Whether `term` reads an element that `write` puts there for some other value of its axes.
bool races(Pool &pool, Term write, Term term) {
  int tensor = pool.view(write->number).tensor;
  bool isOneToOne = llvm::all_of(write->free, [&](Term axis) {
    return llvm::any_of(write->indices(), [&](Term index) {
      Affine form = affineOf(pool, index);
      return form.start->free.empty() && form.steps.size() == 1 && form.steps[0].first == axis &&
             form.steps[0].second->integer();
    });
  });
  // A program reduces its row before it writes any of it, unless it has a second axis to loop over.
  Formula alone{write->free, {write}};
  isOneToOne &= llvm::count_if(write->free, [&](Term axis) { return alone.isSerial(axis); }) <= 1;
  return llvm::any_of(termsIn(term), [&](Term each) {
    // A reduction that varies along another's axis is made again for each block that is written.
    if (each->binds() && pool.tensorsIn(each, Kind::Read).contains(tensor))
      return !write->varies(each->axis()) ||
             !llvm::all_of(each->free, [&](Term axis) { return write->varies(axis); });
    return each->kind == Kind::Read && pool.view(each->number).tensor == tensor &&
           !(isOneToOne && each->number == write->number && each->indices() == write->indices());
  });
}

/// Materialises the operands of a write that read other elements of the same tensor.
bool materialiseRacingOperands(Body &body, Materialiser &materialiser) {
  bool changed = false;
  for (Operation &root : body.block()) {
    if (!isa<tile::StoreOp, tile::AtomicOp>(root) || !body.isRoot(&root))
      continue;
    Inliner inliner(body);
    Term write = inliner.formulaOf(&root).effects[0];
    write = root.getNumResults() && body.isMaterialised(root.getResult(0)) ? write->value() : write;
    Terms axes = body.axesOf(root.getOperand(0));
    for (Value operand : root.getOperands())
      if (!isa<tile::ViewType>(operand.getType()) &&
          races(body.pool, write, inliner.element(operand, axes)))
        changed |=
            materialiser.materialise(operand, "it is made from the tensor that it overwrites");
  }
  return changed;
}

} // namespace

bool materialiseHazards(Body &body, Materialiser &materialiser) {
  return materialiseStaleLoads(body, materialiser) || materialiseRacingOperands(body, materialiser);
}

} // namespace tilec::fusion
