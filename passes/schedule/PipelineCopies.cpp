//===- PipelineCopies.cpp - Fill rings ahead, with no producer ------------===//
//
// Without TMA and `setmaxnreg`, a producer would cost registers that products
// need. Instead every thread takes its part in each copy, by `cp.async`, as many
// iterations ahead as the ring has stages to spare:
//
//   for i { fill(i); receive; ...; release }
//     =>  fill(0), ..., fill(n - 1); for i { await; barrier; fill(i + n); receive; ... }
//
// The one barrier both publishes this iteration's copies and frees the slot that
// the last iteration read, so the releases go.
//
// Requires: what `sm-form-channels` checked, that each fill is in a loop's own
//           body and follows from the loop's counter.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Scalars.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PIPELINECOPIES
#include "passes/Passes.h.inc"

namespace {

/// Moves `prologue` up its block, with the scalars that it needs, as far as no ring is used and no
/// tensor written. Its copies then travel while the ops before the loop wait for theirs.
void startEarly(scf::ForOp prologue) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(prologue.getRegion(), used);
  used.insert_range(prologue->getOperands());
  SetVector<Operation *> needed = sourcesOf(used.getArrayRef());
  SmallVector<Operation *> moved{prologue};
  Operation *first = nullptr;
  for (Operation *op = prologue->getPrevNode(); op; op = op->getPrevNode()) {
    bool isScalar = !op->getNumRegions() && (isMemoryEffectFree(op) || isa<tile::LoadOp>(op)) &&
                    llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
    if (holds<sm::ReceiveOp, tile::StoreOp, tile::AtomicOp, sm::SendOp>(op) ||
        (needed.contains(op) && !isScalar))
      break;
    if (needed.contains(op))
      moved.push_back(op);
    else
      first = op;
  }
  for (Operation *op : llvm::reverse(moved))
    if (first && first->isBeforeInBlock(op))
      op->moveBefore(first);
}

void pipeline(scf::ForOp loop, bool isFirst) {
  auto fills = llvm::filter_to_vector(loop.getOps<sm::CopyOp>(), [](sm::CopyOp copy) {
    return copy.getEngine() == sm::Engine::Pipeline;
  });
  if (fills.empty())
    return;
  SmallVector<Value> indices;
  for (sm::CopyOp fill : fills)
    llvm::append_range(indices, scalarsOf(fill));
  SetVector<Operation *> sources = sourcesOf(indices);
  SmallVector<Operation *> slice;
  for (Operation &op : *loop.getBody())
    if (sources.contains(&op) || llvm::is_contained(fills, &op))
      slice.push_back(&op);

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto number = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 64); };
  // Fills for the iteration `ahead` steps after `counter`, if there is one. Each call is one group.
  auto fillAhead = [&](Value counter, Value ahead) {
    Value distance = arith::MulIOp::create(b, ahead, loop.getStep());
    Value later = arith::AddIOp::create(b, counter, distance);
    Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, later, loop.getUpperBound());
    OpBuilder inside = scf::IfOp::create(b, exists).getThenBodyBuilder();
    IRMapping copies;
    copies.map(loop.getInductionVar(), later);
    for (Operation *op : slice)
      inside.clone(*op, copies);
    sm::CommitCopiesOp::create(b);
  };

  int64_t spare = fills[0].getTarget().getDefiningOp<sm::ChannelOp>().getStages() - 1;
  if (spare) {
    auto prologue = scf::ForOp::create(b, number(0), number(spare), number(1));
    b.setInsertionPointToStart(prologue.getBody());
    fillAhead(loop.getLowerBound(), prologue.getInductionVar());
    startEarly(prologue);
    // The ring may have been used before, and still be read.
    if (prologue->getParentOfType<LoopLikeOpInterface>() || !isFirst) {
      b.setInsertionPoint(prologue);
      sm::BarrierOp::create(b);
    }
  }
  b.setInsertionPointToStart(loop.getBody());
  if (spare)
    sm::AwaitCopiesOp::create(b, spare - 1);
  sm::BarrierOp::create(b);
  fillAhead(loop.getInductionVar(), number(spare));
  if (!spare) {
    sm::AwaitCopiesOp::create(b, 0);
    sm::BarrierOp::create(b);
  }
  for (sm::CopyOp fill : fills) {
    for (Operation *user : llvm::make_early_inc_range(fill.getTarget().getUsers()))
      if (isa<sm::ReleaseOp>(user))
        user->erase();
    fill.erase();
  }
}

struct PipelineCopies : impl::PipelineCopiesBase<PipelineCopies> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops)
      pipeline(loop, /*isFirst=*/!holds<sm::CommitCopiesOp>(getOperation()));
  }
};

} // namespace
} // namespace tilec
