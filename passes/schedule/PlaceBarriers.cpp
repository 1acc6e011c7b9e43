//===- PlaceBarriers.cpp - Order conflicting accesses to memory -----------===//
//
// One analysis serves shared and global memory. It walks the kernel with the
// effects since the last barrier, and puts a barrier before any op that
// conflicts with one: same place, and at least one a write. Any two threads are
// taken to be involved. `wgmma` reads through the asynchronous proxy, so an
// ordinary write needs a fence too before `wgmma` may see it.
//
// Channels and store staging order their own buffers. All that they need from here is
// a fence between ordinary reads of a slot and the copy that refills it, and one
// between the movers' `cp.async` and `wgmma`.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"

#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PLACEBARRIERS
#include "passes/Passes.h.inc"

namespace {

/// A range of shared memory in bytes, or of the kernel's arguments.
struct Effect {
  bool shared;
  int64_t begin, end;
  bool writes;

  bool conflictsWith(const Effect &other) const {
    return shared == other.shared && begin < other.end && other.begin < end &&
           (writes || other.writes);
  }
  auto operator<=>(const Effect &) const = default;
};

SmallVector<Effect> effectsOf(Operation *op) {
  // One thread's acquire or release speaks for the others only across a barrier.
  if (auto atomic = dyn_cast<tile::AtomicOp>(op);
      atomic && (atomic.getAcquire() || atomic.getRelease()))
    return {{false, 0, INT64_MAX, true}};
  SmallVector<Effect> effects;
  for (Value operand : op->getOperands()) {
    if (auto alloc = operand.getDefiningOp<sm::AllocOp>()) {
      int64_t offset = alloc.getOffset().value_or(0);
      auto transform = dyn_cast<sm::TransformOp>(op);
      effects.push_back({true, offset, offset + alloc.getType().bytes(),
                         transform ? operand == transform.getTarget() : writesBuffer(op)});
    } else if (isa<tile::ViewType>(operand.getType()) &&
               (!isa<sm::CopyOp, sm::PrefetchOp, sm::SendOp>(op) || writesBuffer(op))) {
      int64_t place = isDisjoint(op) ? argumentOf(operand) : 0;
      effects.push_back({false, place, place + 1, isa<tile::StoreOp, tile::AtomicOp>(op)});
    }
  }
  return effects;
}

/// Those that add to the sum which `wait` completes, in its block or in a loop that has just ended.
SmallVector<sm::WgmmaOp> productsBehind(sm::WaitOp wait) {
  SmallVector<sm::WgmmaOp> products;
  if (auto loop = wait.getSource().getDefiningOp<scf::ForOp>())
    llvm::append_range(products, loop.getOps<sm::WgmmaOp>());
  for (auto product = wait.getSource().getDefiningOp<sm::WgmmaOp>(); product;
       product = product.getAcc().getDefiningOp<sm::WgmmaOp>())
    products.push_back(product);
  return products;
}

struct State {
  std::set<Effect> unordered; ///< Since the last barrier.
  std::set<Effect> unfenced;  ///< Writes to shared memory since the last one with a fence.

  void join(const State &other) {
    unordered.insert(other.unordered.begin(), other.unordered.end());
    unfenced.insert(other.unfenced.begin(), other.unfenced.end());
  }
  void pass(sm::BarrierOp barrier) {
    unordered.clear();
    if (barrier.getProxy())
      unfenced.clear();
  }
  bool operator==(const State &) const = default;
};

void visit(Region &region, State &state);

void visitLoop(Operation *loop, State &state) {
  while (true) {
    State after = state, before = state;
    for (Region &region : loop->getRegions()) {
      visit(region, after);
      // Programs need no order among themselves, even when one block runs them in turn.
      if (loop->hasAttr(programLoopName))
        std::erase_if(after.unordered, [](const Effect &effect) { return !effect.shared; });
      state.join(after);
    }
    if (state == before)
      return;
  }
}

void visitAccess(Operation *op, State &state) {
  SmallVector<Effect> effects = effectsOf(op);
  auto meets = [&](const std::set<Effect> &earlier) {
    return llvm::any_of(effects, [&](const Effect &effect) {
      return llvm::any_of(earlier,
                          [&](const Effect &other) { return effect.conflictsWith(other); });
    });
  };
  bool proxy = isa<sm::WgmmaOp>(op) && meets(state.unfenced);
  if (proxy || meets(state.unordered)) {
    // A warpgroup that has the turn would wait for those that are waiting for it.
    Operation *before = isa<sm::WgmmaOp>(op) ? op : nullptr;
    while (before && !isa<sm::PingPongOp>(before))
      before = before->getPrevNode();
    OpBuilder b(before && !cast<sm::PingPongOp>(before).getPasses() ? before : op);
    state.pass(sm::BarrierOp::create(b, op->getLoc(), proxy));
  }
  for (Effect effect : effects) {
    // A write with a signal is over for its readers. Only another write must still wait.
    effect.writes &= !op->hasAttr(signalName);
    state.unordered.insert(effect);
    if (effect.shared && effect.writes)
      state.unfenced.insert(effect);
  }
}

void visit(Region &region, State &state) {
  for (Operation &op : region.getOps()) {
    if (auto barrier = dyn_cast<sm::BarrierOp>(op)) {
      state.pass(barrier);
    } else if (auto wait = dyn_cast<sm::WaitOp>(op)) {
      // A product reads its buffers until here, whatever barriers it has passed.
      for (sm::WgmmaOp product : productsBehind(wait))
        for (const Effect &effect : effectsOf(product))
          state.unordered.insert(effect);
    } else if (isa<LoopLikeOpInterface>(op)) {
      visitLoop(&op, state);
    } else if (op.getNumRegions() && !isa<sm::CopyOp, sm::TransformOp>(op)) {
      State before = std::exchange(state, {});
      for (Region &branch : op.getRegions()) {
        State after = before;
        visit(branch, after);
        state.join(after);
      }
    } else {
      visitAccess(&op, state);
    }
  }
}

bool hasFence(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<sm::BarrierOp, sm::ReleaseOp>([](auto each) { return each.getProxy(); })
      .Default(isa<sm::SendOp>(op));
}

/// Whether an ordinary read of the ring may have come since the last fence.
bool needsFence(sm::ReleaseOp release) {
  SmallVector<Operation *> reads;
  for (Operation *receive : release.getChannel().getUsers())
    llvm::copy_if(receive->getUsers(), std::back_inserter(reads),
                  std::not_fn(llvm::IsaPred<sm::WgmmaOp>));
  for (Operation *op = release->getPrevNode(); op; op = op->getPrevNode()) {
    if (llvm::any_of(reads, [&](Operation *read) { return op->isAncestor(read); }))
      return true;
    if (hasFence(op))
      return false;
  }
  return !reads.empty();
}

struct PlaceBarriers : impl::PlaceBarriersBase<PlaceBarriers> {
  void runOnOperation() override {
    State state;
    visit(getOperation().getBody(), state);
    // A block of a cluster may not end while another writes to its buffers.
    if (sm::clusterOf(getOperation()) > 1 &&
        llvm::any_of(state.unordered, [](const Effect &e) { return e.shared && e.writes; })) {
      OpBuilder b(getOperation().front().getTerminator());
      sm::BarrierOp::create(b, getOperation().getLoc(), false);
    }
    getOperation().walk([](sm::ReceiveOp receive) {
      auto copy = dyn_cast_if_present<sm::CopyOp>(sm::channelOf(receive).getFiller());
      if (copy && copy.getEngine() == sm::Engine::Movers && !copy.getUncut())
        receive.setProxy(llvm::any_of(receive->getUsers(), llvm::IsaPred<sm::WgmmaOp>));
    });
    getOperation().walk([](sm::ReleaseOp release) { release.setProxy(needsFence(release)); });
  }
};

} // namespace
} // namespace tilec
