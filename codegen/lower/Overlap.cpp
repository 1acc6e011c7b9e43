//===- Overlap.cpp - Where a kernel meets its neighbours in the stream ----===//
#include "codegen/lower/Overlap.h"

#include "codegen/lower/Hardware.h"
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

void lowerOverlapped(Thread &thread, Block &block) {
  // It waits even if no op needs it to, so that its own end implies that of all earlier kernels.
  Block::iterator late = llvm::find_if(block, [](Operation &op) {
    return op.hasTrait<OpTrait::IsTerminator>() || isa<sm::DrainOp>(op) || mustWait(&op);
  });
  Builder &b = thread.b;
  Operation *start = arith::ConstantIntOp::create(b, 0, 32);
  thread.lower(llvm::make_range(block.begin(), late));
  Operation *last = &*std::prev(b.getInsertionPoint());
  if (sm::targetOf(block.getParentOp()).code.hasDependentLaunch)
    hardware::awaitPreviousKernel(b);
  thread.lower(llvm::make_range(late, block.end()));
  unpackLate({start->getIterator(), std::next(last->getIterator())});
}

void admitEarly(Thread &thread, func::FuncOp kernel) {
  // A block that ends admits it anyway, and saying so in each of many small ones slows them.
  constexpr int lastBlocksEach = 16;
  Builder &b = thread.b;
  if (!startsEarly(kernel) || b.cluster > 1)
    return;
  Int left = hardware::numBlocks(b) - hardware::blockId(b, 1);
  b.when(left <= hardware::numMultiprocessors(b) * lastBlocksEach,
         [&] { hardware::admitNextKernel(b); });
}

} // namespace tilec::codegen
