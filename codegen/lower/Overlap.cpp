//===- Overlap.cpp - Where a kernel meets its neighbours in the stream ----===//
#include "codegen/lower/Overlap.h"

#include "codegen/lower/Hardware.h"
#include "dialects/tile/Overlap.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Settled.h"

using namespace mlir;

namespace tilec::codegen {

/// Moves what unpacks a loaded word down to its first use. Until then a word takes one register,
/// and not one for each of its elements.
static void unpackLate(llvm::iterator_range<Block::iterator> ops) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(ops)))) {
    if (!isa<arith::BitcastOp, arith::TruncIOp, arith::ShRUIOp>(op))
      continue;
    Operation *first = nullptr;
    for (Operation *user : op->getUsers()) {
      user = op->getBlock()->findAncestorOpInBlock(*user);
      first = !first || user->isBeforeInBlock(first) ? user : first;
    }
    if (first)
      op->moveBefore(first);
  }
}

/// Moves the integer arithmetic that follows `wait`, and needs no memory, before it. Threads are
/// idle there, whereas afterwards each instruction delays the kernels to come.
static void countBefore(Operation *wait) {
  DenseSet<Value> late;
  bool follows = false;
  for (Operation &op : llvm::make_early_inc_range(*wait->getBlock())) {
    follows |= &op == wait;
    if (op.getNumRegions() || !op.getNumResults() || !isMemoryEffectFree(&op) ||
        !llvm::all_of(op.getResultTypes(), llvm::IsaPred<IntegerType>) ||
        llvm::any_of(op.getOperands(), [&](Value each) { return late.contains(each); }))
      late.insert_range(op.getResults());
    else if (follows)
      op.moveBefore(wait);
  }
}

/// A cluster keeps to its turn, and so does a variant for arguments that may overlap.
static bool takesOrder(func::FuncOp kernel) {
  return kernel->hasAttr(tile::derivedName) && sm::clusterOf(kernel) == 1 && isDisjoint(kernel);
}

/// A kernel that prints or asserts always waits, so that its messages come in order.
static Int hasOrder(Thread &thread, func::FuncOp kernel, manifest::LaunchOrder flag) {
  Builder &b = thread.b;
  if (!takesOrder(kernel) ||
      (flag == manifest::joinsPrevious && holds<tile::PrintOp, tile::AssertOp>(kernel)))
    return b.boolean(false);
  Int order = b.wrap(thread.parameter({manifest::Parameter::Kind::Order}, b.getI32Type()));
  return (order & flag) > 0;
}

/// A block that ends admits the next kernel anyway, and saying so in each of many small ones slows
/// them.
static Int isAmongLastBlocks(Builder &b) {
  constexpr int lastBlocksEach = 16;
  return hardware::numBlocks(b) - hardware::blockId(b, 1) <=
         hardware::numMultiprocessors(b) * lastBlocksEach;
}

void lowerOverlapped(Thread &thread, Block &block) {
  func::FuncOp kernel = kernelOf(block.getParentOp());
  if (!sm::targetOf(kernel).code.hasDependentLaunch) {
    thread.lower(block);
    return;
  }
  Block::iterator late = llvm::find_if(block, [](Operation &op) {
    return op.hasTrait<OpTrait::IsTerminator>() || isa<sm::DrainOp>(op) || mustWait(&op);
  });
  Builder &b = thread.b;
  Operation *start = arith::ConstantIntOp::create(b, 0, 32);
  thread.lower(llvm::make_range(block.begin(), late));
  Operation *last = &*std::prev(b.getInsertionPoint());
  Int joins = hasOrder(thread, kernel, manifest::joinsPrevious);
  hardware::awaitPreviousKernel(b, joins.equals(0));
  Operation *wait = &*std::prev(b.getInsertionPoint());
  hardware::admitNextKernel(b, hasOrder(thread, kernel, manifest::joinedByNext) &
                                   isAmongLastBlocks(b));
  thread.lower(llvm::make_range(late, block.end()));
  // Some block always waits, so that this kernel's end implies that of all earlier ones.
  if (!joins.equals(0).isTrue())
    hardware::awaitPreviousKernel(b, hardware::blockId(b, 1).equals(0));
  unpackLate({start->getIterator(), std::next(last->getIterator())});
  if (startsEarly(kernel))
    countBefore(wait);
}

void admitEarly(Thread &thread, func::FuncOp kernel) {
  Builder &b = thread.b;
  if (startsEarly(kernel) && takesOrder(kernel))
    hardware::admitNextKernel(b, hasOrder(thread, kernel, manifest::joinedByNext).equals(0) &
                                     isAmongLastBlocks(b));
}

} // namespace tilec::codegen
