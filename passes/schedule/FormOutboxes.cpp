//===- FormOutboxes.cpp - Store accumulators by TMA -----------------------===//
//
// In an accumulator's layout a thread holds pairs of elements, so direct stores
// are narrow and many. Through an outbox they leave as whole rows, and drain
// while the next program runs.
//
// Requires: TMA can take the window, and it starts inside the tensor. No other
//           access needs ordering with it: it is its tensor's only one, and runs
//           at most once in a program.
// Skips:    masks, padding, and rows that do not end on 16 bytes, past which
//           TMA would write.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMOUTBOXES
#include "passes/Passes.h.inc"

namespace {

bool isUnordered(tile::StoreOp store) {
  auto loop = store->getParentOfType<LoopLikeOpInterface>();
  return isDisjoint(store) && store.getView().hasOneUse() &&
         (!loop || loop->hasAttr(programLoopName));
}

/// What `store` writes, before any shuffles that were only for a direct store's sake.
Value sourceOf(tile::StoreOp store) {
  auto convert = store.getValue().getDefiningOp<sm::ConvertOp>();
  return convert ? convert.getSource() : store.getValue();
}

bool fitsOutbox(tile::StoreOp store) {
  Access access(store);
  if (store.getMask() || !access.fitsTma(1) || !factsOf(access.view).wholeVectors ||
      !llvm::all_of(access.indices, isNonNegative) || !isUnordered(store) ||
      sm::numWarpsOf(store) % sm::warpsPerGroup)
    return false;
  sm::WgmmaPlan plan(access.shape[0], access.shape[1], sm::numWarpsOf(store));
  return sm::layoutOf(sourceOf(store).getType()) == plan.accumulator() &&
         plan.rowGroups * plan.columnGroups == plan.groups &&
         plan.paddedRows() == access.shape[0] && plan.paddedColumns() == access.shape[1] &&
         llvm::is_contained({2, 4}, sm::bytesOf(access.element));
}

void send(tile::StoreOp store) {
  Access access(store);
  sm::WgmmaPlan plan(access.shape[0], access.shape[1], sm::numWarpsOf(store));
  int64_t width =
      sm::BufferType::swizzled({sm::wgmmaWarpRows, plan.columns}, access.element, 1).panelColumns();
  auto slab = sm::BufferType::swizzled({sm::wgmmaWarpRows, width}, access.element, 1);
  // Two slots let a warp write one while the other drains. They must divide the slabs, so that
  // each program starts on the first.
  int64_t slots = plan.bands * plan.columns / width % 2 ? 1 : 2;

  auto b = ImplicitLocOpBuilder::atBlockBegin(store.getLoc(), &kernelOf(store).front());
  Value outbox =
      sm::OutboxOp::create(b, sm::ChannelType::get(b.getContext(), slab), slots, nullptr);
  b.setInsertionPoint(store);
  sm::SendOp::create(b, sourceOf(store), outbox, access.view, access.indices, access.window);
  Value stored = store.getValue();
  store.erase();
  if (stored.use_empty())
    stored.getDefiningOp()->erase();
}

struct FormOutboxes : impl::FormOutboxesBase<FormOutboxes> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    kernel.walk([](tile::StoreOp store) {
      if (fitsOutbox(store))
        send(store);
    });
    if (!kernel.getOps<sm::OutboxOp>().empty()) {
      OpBuilder b(kernel.front().getTerminator());
      sm::DrainOp::create(b, kernel.getLoc());
    }
  }
};

} // namespace
} // namespace tilec
