//===- HoldOperands.cpp - Keep an unchanging left operand in registers ----===//
//
// Tensor cores read a left operand from shared memory again for each product, which
// takes a third of its bandwidth, and power. If the schedule has left enough registers,
// one that a loop does not change is read once:
//
//   for { wgmma q, k }  =>  x = read q; for { wgmma x, k }
//
// Skips: a buffer that is transposed, or has spare rows; a product under a branch, for
//        which ptxas would copy the registers on each iteration; a kernel that shares its
//        multiprocessor or promotes sums, where the count of registers is too rough; a
//        buffer that only one product reads, since ptxas 13.0 may then give its registers
//        to other values before the loop comes round again.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/map/ProductLayouts.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_HOLDOPERANDS
#include "passes/Passes.h.inc"

namespace {

/// If nothing else needs its buffer, the next one may be fetched into it.
void releaseAfter(sm::ReadOp read) {
  sm::ChannelOp ring = sm::channelOf(read.getBuffer());
  if (!ring || !read.getBuffer().hasOneUse())
    return;
  for (Operation *op = read; op; op = op->getNextNode())
    if (auto release = dyn_cast<sm::ReleaseOp>(op); release && release.getChannel() == ring)
      return release->moveAfter(read);
}

/// `filled` is the op after which `buffer` holds its tile.
void hold(TypedValue<sm::BufferType> buffer, Operation *filled) {
  SmallVector<sm::WgmmaOp> products;
  for (OpOperand &use : buffer.getUses())
    if (auto product = dyn_cast<sm::WgmmaOp>(use.getOwner());
        product && &use == &product.getLhsMutable() && !product.getLhsTransposed())
      products.push_back(product);
  auto repeats = [&](Operation *op) { return loopAround(op) != loopAround(filled); };
  if (products.size() < 2 || llvm::none_of(products, repeats))
    return;
  sm::Layout layout = lhsLayoutOf(products[0]);
  RankedTensorType whole = buffer.getType().getTile();
  if (llvm::any_of(products, [&](sm::WgmmaOp each) {
        return lhsLayoutOf(each) != layout || each.getType().getDimSize(0) != whole.getDimSize(0) ||
               (repeats(each) && each->getParentOp() != loopAround(each));
      }))
    return;

  func::FuncOp kernel = kernelOf(filled);
  ImplicitLocOpBuilder b(filled->getLoc(), filled->getNextNode());
  auto read = sm::ReadOp::create(b, sm::withLayout(whole, layout), buffer);
  for (sm::WgmmaOp product : products)
    product.getLhsMutable().assign(read);
  if (peakRegistersOf(kernel) + spareRegisters <= registerBudgetOf(kernel))
    return releaseAfter(read);
  for (sm::WgmmaOp product : products)
    product.getLhsMutable().assign(buffer);
  read.erase();
}

struct HoldOperands : impl::HoldOperandsBase<HoldOperands> {
  void runOnOperation() override {
    auto promotes = [](sm::WgmmaOp product) { return WalkResult(failure(product.getPromotes())); };
    if (residentBlocksOf(getOperation()) > 1 || getOperation().walk(promotes).wasInterrupted())
      return;
    SmallVector<std::pair<TypedValue<sm::BufferType>, Operation *>> buffers;
    getOperation().walk([&](Operation *op) {
      if (auto receive = dyn_cast<sm::ReceiveOp>(op))
        buffers.emplace_back(receive.getResult(), op);
      else if (auto write = dyn_cast<sm::WriteOp>(op))
        buffers.emplace_back(write.getBuffer(), op);
    });
    for (auto [buffer, filled] : buffers)
      hold(buffer, filled);
  }
};

} // namespace
} // namespace tilec
