//===- StageStores.cpp - Store accumulators by TMA ------------------------===//
//
// In an accumulator's layout a thread holds pairs of elements, so direct stores
// are narrow and many. Through store staging they leave as whole rows, and drain
// while the next program runs. So does an `atomic_add` whose result is unused:
// TMA does the adding.
//
// A mask, or a window that may start below 0, is tested for the whole tile, and the
// tiles that it cuts are stored directly.
//
// Requires: TMA can take the window. No other access needs ordering with it: no
//           atomic of the kernel orders anything, and its tensor has only such
//           additions, or only this store, which runs at most once in a program.
// Skips:    a mask that is not affine; padding; and rows that do not end on 16
//           bytes, past which TMA would write.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/AffineMasks.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Slabs.h"
#include "passes/analysis/Steps.h"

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

std::optional<Slabs> slabsOf(Value stored) {
  auto type = dyn_cast<RankedTensorType>(stored.getType());
  return type ? Slabs::of(sm::layoutOf(sourceOf(stored).getType()), type.getShape()) : std::nullopt;
}

/// Null if every tile can be sent, and else a scalar that is true of those that can.
Value buildCanSend(ImplicitLocOpBuilder &b, const Access &access, Value mask, int rows) {
  Value can = mask ? buildIsAll(b, mask, true) : Value();
  for (auto [index, along] : llvm::zip(access.indices, access.window)) {
    // A slab that starts below 0 is not sent, which is right if all of it lies there.
    if (along < 0 || isNonNegative(index) ||
        (along == rows && alignmentOf(index) >= sm::wgmmaWarpRows))
      continue;
    Value isInside = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, index,
                                           arith::ConstantIntOp::create(b, 0, 64));
    can = can ? arith::AndIOp::create(b, can, isInside) : isInside;
  }
  return can;
}

/// Why `op`, a store or an atomic, cannot be sent, if it cannot.
std::optional<Cause> whyNotSent(auto op) {
  Access access(op);
  access.isAtomic = false; // TMA adds whole vectors.
  if (!op->use_empty())
    return Cause{"the old values are used"};
  if (op.getMask() && affinePartsOf(op.getMask()).empty())
    return Cause{"its mask is more than a comparison of indices"};
  if (access.isWindow() && access.vectorWidth() * sm::bytesOf(access.element) < sm::vectorBytes)
    return access.whyNoVectors();
  if (!isDisjoint(op) || ordersMemory(kernelOf(op)) || !isUnordered(op))
    return Cause{"TMA adds only to a tensor that is only added to, in a kernel whose atomics are "
                 "all relaxed"};
  Cause unsuited{"TMA adds only a product's whole result, to a rectangle of a tensor"};
  std::optional<Slabs> slabs = slabsOf(op.getValue());
  int last = int(access.shape.size()) - 1;
  auto isNamedOnce = [&](int axis) { return llvm::count(access.window, axis) == 1; };
  if (!slabs || slabs->width * sm::bytesOf(access.element) % sm::sectorBytes ||
      !llvm::is_contained({2, 4}, sm::bytesOf(access.element)) || !isNarrow(op) ||
      !access.movesInVectors(last) || access.indices.size() > sm::maxBoxAxes ||
      !llvm::all_of(llvm::seq(last), isNamedOnce) || !factsOf(access.view).wholeVectors ||
      sm::numWarpsOf(op) % sm::warpsPerGroup)
    return unsuited;
  return std::nullopt;
}

/// Without `wgmma`, or for anything but floats, there is no faster way to add a tile.
bool isWorthARemark(Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return atomic && atomic.getKind() == arith::AtomicRMWKind::addf && !keepsSubnormals(op) &&
         Access(op).shape.size() == 2 && Access(op).isLarge() && holds<sm::WgmmaOp>(kernelOf(op));
}

void send(Operation *op, Value stored, Value mask, const Slabs &slabs) {
  Access access(op);
  int64_t width =
      sm::BufferType::swizzled({sm::wgmmaWarpRows, slabs.width}, access.element, 1).panelColumns();
  auto slab = sm::BufferType::swizzled({sm::wgmmaWarpRows, width}, access.element, 1);
  // Two slots let a warp write one while the other drains, if they divide the slabs.
  int64_t each = llvm::product_of(access.shape) / sm::numWarpsOf(op) / sm::wgmmaWarpRows;
  int64_t slots = each / width % 2 ? 1 : 2;

  auto b = ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &kernelOf(op).front());
  Value staging =
      sm::StoreStagingOp::create(b, sm::ChannelType::get(b.getContext(), slab), slots, nullptr);
  b.setInsertionPoint(op);
  Value canSend = buildCanSend(b, access, mask, slabs.rows);
  if (canSend) {
    auto branch = scf::IfOp::create(b, canSend, /*withElseRegion=*/true);
    op->moveBefore(branch.elseYield());
    if (stored != sourceOf(stored) && stored.hasOneUse())
      stored.getDefiningOp()->moveBefore(op);
    b.setInsertionPoint(branch.thenYield());
  }
  sm::SendOp::create(b, sourceOf(stored), staging, access.view, access.indices, access.window,
                     /*adds=*/access.isAtomic, /*paced=*/false, /*after=*/nullptr);
  if (canSend)
    return;
  op->erase();
  if (stored.use_empty())
    stored.getDefiningOp()->erase();
}

struct StageStores : impl::StageStoresBase<StageStores> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!sm::targetOf(kernel).code.hasTma)
      return;
    SmallVector<std::pair<Operation *, Value>> leaving;
    kernel.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op).Case<tile::StoreOp, tile::AtomicOp>([&](auto access) {
        std::optional<Cause> cause = whyNotSent(access);
        if (!cause)
          leaving.emplace_back(op, access.getMask());
        else if (isWorthARemark(op))
          remark(op, nameOf(access.getView()) + " is added to one element at a time", *cause);
      });
    });
    for (auto [op, mask] : leaving)
      if (std::optional<Slabs> slabs = slabsOf(op->getOperand(0)))
        send(op, op->getOperand(0), mask, *slabs);
    if (!kernel.getOps<sm::StoreStagingOp>().empty()) {
      OpBuilder b(kernel.front().getTerminator());
      sm::DrainOp::create(b, kernel.getLoc());
    }
  }
};

} // namespace
} // namespace tilec
