//===- OverlapProducts.cpp - Leave products in flight round a loop --------===//
//
// If nothing in a loop looks at its accumulators, an iteration need not wait for
// its own products, only for those of the one before. Its buffers are then
// released one iteration late.
//
//   for { wgmma; wait 0; release }
//     =>  for { wgmma; wait 1; release unless first }; wait 0; release if it ran
//
// Requires: each operand is made outside the loop, or comes from a ring of at
//           least two stages and feeds only products.
// Skips:    a loop with any other product, since waits count them all; a product
//           that promotes its sums, and so waits for itself.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_OVERLAPPRODUCTS
#include "passes/Passes.h.inc"

namespace {

bool canStayInFlight(sm::WgmmaOp product, scf::ForOp loop) {
  auto acc = dyn_cast<BlockArgument>(product.getAcc());
  OpOperand *yielded = acc && acc.hasOneUse() ? loop.getTiedLoopYieldedValue(acc) : nullptr;
  auto wait = yielded ? yielded->get().getDefiningOp<sm::WaitOp>() : nullptr;
  if (!wait || wait.getSource() != product || !wait->hasOneUse() || wait.getPending() ||
      product.getPromotes())
    return false;
  return llvm::all_of(product->getOperands().drop_back(), [&](Value operand) {
    if (loop.isDefinedOutsideOfLoop(operand))
      return isa<sm::BufferType>(operand.getType());
    auto receive = operand.getDefiningOp<sm::ReceiveOp>();
    return receive && receive.getChannel().getDefiningOp<sm::ChannelOp>().getStages() > 1 &&
           llvm::all_of(operand.getUsers(), llvm::IsaPred<sm::WgmmaOp>);
  });
}

void overlap(scf::ForOp loop) {
  SmallVector<sm::WgmmaOp> products;
  loop.walk([&](sm::WgmmaOp product) { products.push_back(product); });
  if (products.empty() ||
      !llvm::all_of(products, [&](sm::WgmmaOp product) { return canStayInFlight(product, loop); }))
    return;

  ImplicitLocOpBuilder after(loop.getLoc(), loop->getNextNode());
  DenseSet<Value> channels;
  for (sm::WgmmaOp product : products) {
    cast<sm::WaitOp>(*product->user_begin()).setPending(products.size());
    Value result = loop.getTiedLoopResult(cast<BlockArgument>(product.getAcc()));
    auto wait = sm::WaitOp::create(after, result, 0);
    result.replaceAllUsesExcept(wait, wait);
    for (Value operand : product->getOperands())
      if (auto receive = operand.getDefiningOp<sm::ReceiveOp>())
        channels.insert(receive.getChannel());
  }
  auto releaseIfBelow = [&](ImplicitLocOpBuilder &b, Value bound, sm::ReleaseOp release) {
    Value ran = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, loop.getLowerBound(), bound);
    scf::IfOp::create(b, ran).getThenBodyBuilder().clone(*release);
  };
  for (sm::ReleaseOp release : llvm::make_early_inc_range(loop.getOps<sm::ReleaseOp>())) {
    if (!channels.contains(release.getChannel()))
      continue;
    ImplicitLocOpBuilder inside(release.getLoc(), release);
    releaseIfBelow(inside, loop.getInductionVar(), release);
    releaseIfBelow(after, loop.getUpperBound(), release);
    release.erase();
  }
}

struct OverlapProducts : impl::OverlapProductsBase<OverlapProducts> {
  void runOnOperation() override { getOperation().walk(overlap); }
};

} // namespace
} // namespace tilec
