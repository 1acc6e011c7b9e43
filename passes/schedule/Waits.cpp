//===- Waits.cpp - Waiting for each product as late as may be -------------===//
#include "passes/schedule/Waits.h"

#include "passes/analysis/Roles.h"
#include "passes/analysis/Shapes.h"
#include "passes/schedule/Stages.h"

using namespace mlir;

namespace tilec {
namespace {

/// Tensor cores add in order, but only while the instruction's shape stays the same.
bool continues(sm::WgmmaOp next, sm::WgmmaOp product) {
  sm::WaitOp wait = waitOf(product);
  return next && next.getAcc() == wait && wait->hasOneUse() &&
         next->getBlock() == wait->getBlock() && !next.getPromotes() && !product.getPromotes() &&
         next.getRhs().getType().elementBytes() == product.getRhs().getType().elementBytes();
}

/// The carried value that `product` adds to, if nothing but products sees that in the loop.
BlockArgument accumulatorOf(sm::WgmmaOp product, scf::ForOp loop) {
  sm::WgmmaOp first = product, last = product;
  while (auto wait = first.getAcc().getDefiningOp<sm::WaitOp>()) {
    auto before = wait.getSource().getDefiningOp<sm::WgmmaOp>();
    if (!before || !continues(first, before))
      return nullptr;
    first = before;
  }
  while (waitOf(last)->hasOneUse() &&
         continues(dyn_cast<sm::WgmmaOp>(*waitOf(last)->user_begin()), last))
    last = cast<sm::WgmmaOp>(*waitOf(last)->user_begin());
  auto carried = dyn_cast<BlockArgument>(first.getAcc());
  OpOperand *next =
      carried && carried.hasOneUse() ? loop.getTiedLoopYieldedValue(carried) : nullptr;
  return next && next->get() == waitOf(last) && waitOf(last)->hasOneUse() ? carried : nullptr;
}

/// Products that add to one sum, and that have started but are not waited for yet.
struct Flight {
  SmallVector<sm::WgmmaOp> products;
  int number; ///< How many products of the block start before its last one.
  SmallVector<sm::ReleaseOp> releases;

  template <typename Test>
  bool readsAny(Test test) const {
    return llvm::any_of(products,
                        [&](sm::WgmmaOp each) { return llvm::any_of(each->getOperands(), test); });
  }

  /// Whether it must be complete before `op`, or before anything in it.
  bool mustPrecede(Operation *op) const {
    // Buffers have their places by now, and one may be reused as soon as the wait is past.
    bool readsAlloc = readsAny([](Value operand) { return operand.getDefiningOp<sm::AllocOp>(); });
    bool must = op->hasTrait<OpTrait::IsTerminator>() || isa<sm::PinOp>(op);
    op->walk([&](Operation *inner) {
      must |= llvm::is_contained(inner->getOperands(), waitOf(products.back()).getResult()) ||
              isa<LoopLikeOpInterface, tile::PrintOp, tile::AssertOp>(inner) ||
              (inner != op && isa<sm::WgmmaOp, sm::ReleaseOp>(inner)) ||
              (readsAlloc && writesBuffer(inner));
    });
    return must;
  }
};

bool takesNoTime(Operation *op) {
  return isa<sm::WaitOp, sm::ReleaseOp, tile::SplatOp>(op) ||
         (!op->getNumRegions() && isMemoryEffectFree(op) &&
          llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>));
}

/// Whether `op` writes the registers that a product reads. ptxas may drop a move that follows a
/// partial wait, so a full one has to come between.
bool writesOperand(Operation *op) {
  return op->getNumResults() == 1 && lastStepOf(op->getResult(0)) &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<sm::WgmmaOp>);
}

class Flights {
public:
  void visit(Operation *op) {
    if (auto release = dyn_cast<sm::ReleaseOp>(op))
      return hold(release);
    auto product = dyn_cast<sm::WgmmaOp>(op);
    Flight next{{}, started};
    auto *earlier = llvm::find_if(
        flights, [&](const Flight &each) { return continues(product, each.products.back()); });
    if (earlier != flights.end()) {
      next = {earlier->products, started, earlier->releases};
      flights.erase(earlier);
      sm::WaitOp wait = waitOf(next.products.back());
      product.getAccMutable().assign(wait.getSource());
      wait.erase();
    }
    size_t count = flights.size();
    while (count && !flights[count - 1].mustPrecede(op))
      --count;
    if (count)
      land(count, op);
    if (isPartial && writesOperand(op)) {
      land(flights.size(), op);
      OpBuilder b(op);
      op->setOperand(0, sm::PinOp::create(b, op->getLoc(), op->getOperand(0)));
    }
    if (product) {
      next.products.push_back(product);
      flights.push_back(next);
      ++started;
    }
  }

private:
  void hold(sm::ReleaseOp release) {
    for (Flight &flight : llvm::reverse(flights))
      if (flight.readsAny(
              [&](Value v) { return sm::channelOf(v) == release.getChannel().getDefiningOp(); }))
        return flight.releases.push_back(release);
  }

  /// Completes the oldest `count` before `op`.
  void land(size_t count, Operation *op) {
    // What is read for `op` would take up registers throughout the wait.
    for (Operation *before = op->getPrevNode();
         before && (isa<sm::ReadOp>(before) || sourceAxesOf(before)); before = op->getPrevNode()) {
      if (llvm::any_of(before->getOperands(),
                       [](Value v) { return v.getDefiningOp<sm::WaitOp>(); }))
        break;
      op = before;
    }
    // Scalars alone are not worth running under a product.
    Operation *idle = op->getPrevNode();
    while (idle && !isa<sm::WgmmaOp>(idle) && takesNoTime(idle))
      idle = idle->getPrevNode();
    if (isa_and_present<sm::WgmmaOp>(idle))
      for (op = idle->getNextNode(); isa<sm::WaitOp, sm::ReleaseOp>(op);)
        op = op->getNextNode();
    for (Flight &flight : MutableArrayRef(flights).take_front(count)) {
      sm::WaitOp wait = waitOf(flight.products.back());
      wait->moveBefore(op);
      wait.setPending(started - 1 - flight.number);
      isPartial = wait.getPending() > 0;
      for (sm::ReleaseOp release : flight.releases)
        release->moveBefore(op);
    }
    flights.erase(flights.begin(), flights.begin() + count);
  }

  SmallVector<Flight> flights;
  int started = 0;
  bool isPartial = false; ///< The last wait so far.
};

/// For any other operand, it is not known where its registers are written, so the wait before is
/// full.
void completeBefore(Value operand, Block *block) {
  Operation *op = operand.getDefiningOp();
  if (!op || op->getBlock() != block || !isa<TensorType>(operand.getType()) || isZero(operand) ||
      isa<sm::WgmmaOp>(op))
    return;
  while (op && !isa<sm::WaitOp>(op))
    op = op->getPrevNode();
  if (op)
    cast<sm::WaitOp>(op).setPending(0);
}

} // namespace

bool leaveInFlight(scf::ForOp loop, ArrayRef<sm::WgmmaOp> products) {
  SetVector<Value> sums;
  DenseSet<Operation *> rings;
  for (sm::WgmmaOp product : products) {
    if (product->getParentOp() != loop || product.getPromotes())
      return false;
    BlockArgument carried = accumulatorOf(product, loop);
    if (!carried)
      return false;
    sums.insert(loop.getTiedLoopResult(carried));
    for (Value operand : product->getOperands().drop_back()) {
      if (!outlastsIteration(operand, loop))
        return false;
      if (!loop.isDefinedOutsideOfLoop(operand))
        rings.insert(sm::channelOf(operand));
    }
  }

  ImplicitLocOpBuilder after(loop.getLoc(), loop->getNextNode());
  loop->setAttr(leadsName, after.getUnitAttr());
  for (sm::WgmmaOp product : products)
    waitOf(product).setPending(products.size());
  for (Value sum : sums) {
    auto wait = sm::WaitOp::create(after, sum, 0);
    sum.replaceAllUsesExcept(wait, wait);
  }
  auto releases = llvm::filter_to_vector(loop.getOps<sm::ReleaseOp>(), [&](sm::ReleaseOp each) {
    return rings.contains(each.getChannel().getDefiningOp());
  });
  if (releases.empty())
    return true;
  auto releaseIfBelow = [&](ImplicitLocOpBuilder &b, Value bound) {
    Value ran = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, loop.getLowerBound(), bound);
    OpBuilder inside = scf::IfOp::create(b, ran).getThenBodyBuilder();
    for (sm::ReleaseOp release : releases)
      inside.clone(*release);
  };
  ImplicitLocOpBuilder inside(loop.getLoc(), releases.back());
  releaseIfBelow(inside, loop.getInductionVar());
  releaseIfBelow(after, loop.getUpperBound());
  for (sm::ReleaseOp release : releases)
    release.erase();
  return true;
}

void sinkWaits(Block *block) {
  auto products = llvm::to_vector(block->getOps<sm::WgmmaOp>());
  auto others = llvm::filter_to_vector(llvm::make_pointer_range(*block), [](Operation *op) {
    return !isa<sm::WaitOp>(op) || !op->getOperand(0).getDefiningOp<sm::WgmmaOp>();
  });
  Flights flights;
  for (Operation *op : others)
    flights.visit(op);
  for (sm::WgmmaOp product : products)
    for (Value operand : product->getOperands())
      completeBefore(operand, block);
}

} // namespace tilec
