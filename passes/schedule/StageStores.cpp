//===- StageStores.cpp - Store accumulators by TMA ------------------------===//
//
// In an accumulator's layout a thread holds pairs of elements, so direct stores
// are narrow and many. Through store staging they leave as whole rows, and drain
// while the next program runs. So does an `atomic_add` whose result is unused:
// TMA does the adding.
//
// Requires: TMA can take the window, and index 0 cuts no warp's rows. No other
//           access needs ordering with it: no atomic of the kernel orders anything,
//           and its tensor has only such additions, or only this store, which runs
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

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_STAGESTORES
#include "passes/Passes.h.inc"

namespace {

bool onlyAdds(Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  if (!atomic || !atomic->use_empty())
    return false;
  return (atomic.getKind() == arith::AtomicRMWKind::addf && !keepsSubnormals(atomic)) ||
         (atomic.getKind() == arith::AtomicRMWKind::addi &&
          getElementTypeOrSelf(atomic.getType()).isInteger(32));
}

bool isUnordered(tile::StoreOp store) {
  auto loop = store->getParentOfType<LoopLikeOpInterface>();
  return store.getView().hasOneUse() && (!loop || loop->hasAttr(programLoopName));
}

bool isUnordered(tile::AtomicOp atomic) {
  return llvm::all_of(atomic.getView().getUsers(), onlyAdds);
}

/// The tile that `stored` is, before any shuffles that were only for a direct access's sake.
Value sourceOf(Value stored) {
  auto convert = stored.getDefiningOp<sm::ConvertOp>();
  return convert ? convert.getSource() : stored;
}

/// A slab that starts below 0 is not sent, so all of it must lie there.
bool slabsStartInside(const Access &access) {
  return llvm::all_of(llvm::zip(access.indices, access.window), [](auto each) {
    auto [index, along] = each;
    return along < 0 || isNonNegative(index) ||
           (along == 0 && alignmentOf(index) >= sm::wgmmaWarpRows);
  });
}

/// Whether `op`, a store or an atomic, can send `stored`.
bool canStage(Operation *op, Value stored) {
  Access access(op);
  access.isAtomic = false; // TMA adds whole vectors.
  if (!access.fitsTma(1) || !factsOf(access.view).wholeVectors || !slabsStartInside(access) ||
      sm::numWarpsOf(op) % sm::warpsPerGroup)
    return false;
  sm::WgmmaPlan plan(access.shape[0], access.shape[1], sm::numWarpsOf(op));
  return sm::layoutOf(sourceOf(stored).getType()) == plan.accumulator() &&
         plan.rowGroups * plan.columnGroups == plan.groups &&
         plan.paddedRows() == access.shape[0] && plan.paddedColumns() == access.shape[1] &&
         llvm::is_contained({2, 4}, sm::bytesOf(access.element));
}

void send(Operation *op, Value stored) {
  Access access(op);
  sm::WgmmaPlan plan(access.shape[0], access.shape[1], sm::numWarpsOf(op));
  int64_t width =
      sm::BufferType::swizzled({sm::wgmmaWarpRows, plan.columns}, access.element, 1).panelColumns();
  auto slab = sm::BufferType::swizzled({sm::wgmmaWarpRows, width}, access.element, 1);
  // Two slots let a warp write one while the other drains. They must divide the slabs, so that
  // each send starts on the first.
  int64_t slots = plan.bands * plan.columns / width % 2 ? 1 : 2;

  auto b = ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &kernelOf(op).front());
  Value staging =
      sm::StoreStagingOp::create(b, sm::ChannelType::get(b.getContext(), slab), slots, nullptr);
  b.setInsertionPoint(op);
  sm::SendOp::create(b, sourceOf(stored), staging, access.view, access.indices, access.window,
                     /*adds=*/access.isAtomic);
  op->erase();
  if (stored.use_empty())
    stored.getDefiningOp()->erase();
}

bool ordersMemory(func::FuncOp kernel) {
  bool orders = false;
  kernel.walk([&](tile::AtomicOp atomic) { orders |= atomic.getAcquire() || atomic.getRelease(); });
  return orders;
}

struct StageStores : impl::StageStoresBase<StageStores> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!isDisjoint(kernel) || ordersMemory(kernel))
      return;
    SmallVector<Operation *> leaving;
    kernel.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op).Case<tile::StoreOp, tile::AtomicOp>([&](auto access) {
        if (!access.getMask() && isUnordered(access) && canStage(op, access.getValue()))
          leaving.push_back(op);
      });
    });
    for (Operation *op : leaving)
      send(op, op->getOperand(0));
    if (!kernel.getOps<sm::StoreStagingOp>().empty()) {
      OpBuilder b(kernel.front().getTerminator());
      sm::DrainOp::create(b, kernel.getLoc());
    }
  }
};

} // namespace
} // namespace tilec
