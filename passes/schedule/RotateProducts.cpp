//===- RotateProducts.cpp - Compute under the previous iteration's product ===//
//
// Where a loop computes one product's left operand from another's result, tensor
// cores would idle in between. So the second product moves to the next iteration:
//
//   for { s = q @ k; p = f(s); acc += p @ v }
//     =>  p = f(q @ k)
//         for { start s = q @ k; start acc += p @ v; wait s; p = f(s); wait acc }
//         acc += p @ v
//
// Several warpgroups also take turns to start theirs, so that while one computes,
// the tensor cores work for another.
//
// Requires: two products in the loop, the second only accumulating; rings of at
//           least two stages; registers for both results and `p` at once.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ROTATEPRODUCTS
#include "passes/Passes.h.inc"

namespace {

/// What a thread needs beside its tiles.
constexpr int spareRegisters = 28;

struct Rotation {
  sm::WgmmaOp first, second;
  sm::WaitOp firstWait, secondWait;
  sm::ReceiveOp receive; ///< Of the second's right operand.
  sm::ReleaseOp release;
  unsigned accumulator;        ///< Its place among the loop's carried values.
  SetVector<Operation *> tail; ///< What moves to the next iteration.
  SetVector<Value> passed;     ///< What the tail needs of its own iteration.
};

/// The receive of a buffer that only products read, from a ring that holds another meanwhile.
sm::ReceiveOp streamOf(Value buffer, scf::ForOp loop) {
  auto receive = buffer.getDefiningOp<sm::ReceiveOp>();
  return receive && receive->getParentOp() == loop && buffer.hasOneUse() &&
                 receive.getChannel().getDefiningOp<sm::ChannelOp>().getStages() > 1
             ? receive
             : nullptr;
}

/// Follows the second product's accumulator back to a carried value, through elementwise ops.
bool collectTail(Rotation &rotation, scf::ForOp loop) {
  OpOperand *yielded =
      rotation.secondWait->hasOneUse() ? &*rotation.secondWait->use_begin() : nullptr;
  if (!yielded || yielded->getOwner() != loop.getBody()->getTerminator())
    return false;
  rotation.accumulator = yielded->getOperandNumber();
  Value value = loop.getRegionIterArg(rotation.accumulator);
  for (; value != rotation.second.getAcc(); value = value.user_begin()->getResult(0)) {
    if (!value.hasOneUse() || !value.user_begin()->hasTrait<OpTrait::Elementwise>() ||
        value.user_begin()->getParentOp() != loop)
      return false;
    rotation.tail.insert(*value.user_begin());
  }
  rotation.tail.insert_range(std::array<Operation *, 4>{rotation.receive, rotation.second,
                                                        rotation.secondWait, rotation.release});
  return value.hasOneUse();
}

/// Finds what the tail needs. A broadcast is made again, so that only its source is passed on.
void collectPassed(Rotation &rotation, scf::ForOp loop, Operation *op,
                   SetVector<Operation *> &again) {
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (loop.isDefinedOutsideOfLoop(operand) || rotation.tail.contains(source) ||
        operand == loop.getRegionIterArg(rotation.accumulator))
      continue;
    if (source && op != rotation.second && (sourceAxesOf(source) || isa<tile::SplatOp>(source))) {
      again.insert(source);
      collectPassed(rotation, loop, source, again);
    } else {
      rotation.passed.insert(operand);
    }
  }
}

int64_t registersOf(Value value) {
  if (!isa<TensorType>(value.getType()))
    return 1;
  return sm::layoutOf(value.getType()).numRegisters() * sm::bytesOf(getElementTypeOrSelf(value)) /
         4;
}

std::optional<Rotation> match(scf::ForOp loop) {
  SmallVector<sm::WgmmaOp> products;
  loop.walk([&](sm::WgmmaOp product) { products.push_back(product); });
  if (products.size() != 2 || loop->hasAttr(programLoopName) ||
      llvm::any_of(products, [&](sm::WgmmaOp each) { return each->getParentOp() != loop; }))
    return std::nullopt;
  Rotation rotation{products[0], products[1], cast<sm::WaitOp>(*products[0]->user_begin()),
                    cast<sm::WaitOp>(*products[1]->user_begin()),
                    streamOf(products[1].getRhs(), loop)};
  auto isReady = [&](Value operand) {
    return isa<sm::BufferType>(operand.getType()) &&
           (loop.isDefinedOutsideOfLoop(operand) || streamOf(operand, loop));
  };
  if (!rotation.receive || !isa<TensorType>(rotation.second.getLhs().getType()) ||
      !isReady(rotation.first.getLhs()) || !isReady(rotation.first.getRhs()))
    return std::nullopt;
  for (sm::ReleaseOp release : loop.getOps<sm::ReleaseOp>())
    if (release.getChannel() == rotation.receive.getChannel())
      rotation.release = release;
  if (!collectTail(rotation, loop))
    return std::nullopt;
  return rotation;
}

class Rotator {
public:
  Rotator(Rotation &rotation, scf::ForOp loop) : r(rotation), loop(loop), b(loop.getLoc(), loop) {
    for (Operation *op : r.tail)
      collectPassed(r, loop, op, again);
  }

  bool fits() {
    int64_t needed = registersOf(r.first) + registersOf(r.second) + spareRegisters;
    for (Value value : r.passed)
      needed += registersOf(value);
    return needed <= sm::consumerRegisters(sm::numWarpsOf(loop) / sm::warpsPerGroup);
  }

  void run() {
    // That ring is now emptied a iteration later, and its fill must not hold the others up.
    for (sm::FillOp fill : llvm::to_vector(loop.getOps<sm::FillOp>()))
      if (fill.getChannel() == r.receive.getChannel() && fill->isBeforeInBlock(r.first))
        fill->moveAfter(r.firstWait);
    Value runs = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, loop.getLowerBound(),
                                       loop.getUpperBound());
    auto branch = scf::IfOp::create(b, loop.getResultTypes(), runs, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, loop.getInitArgs());
    b.setInsertionPointToStart(branch.thenBlock());
    SmallVector<Value> state =
        iteration(loop.getLowerBound(), loop.getInitArgs(), /*hasTail=*/false);

    Value second = arith::AddIOp::create(b, loop.getLowerBound(), loop.getStep());
    auto rest = scf::ForOp::create(b, second, loop.getUpperBound(), loop.getStep(), state);
    b.setInsertionPointToStart(rest.getBody());
    scf::YieldOp::create(b, iteration(rest.getInductionVar(), rest.getRegionIterArgs(), true));

    b.setInsertionPointAfter(rest);
    // The pin hides from LLVM that both tails start alike, or it would move that to the iteration
    // before.
    state = rest.getResults();
    state[r.accumulator] = sm::PinOp::create(b, state[r.accumulator]);
    state[r.accumulator] = finishTail(startTail(state));
    state.truncate(loop.getNumResults());
    scf::YieldOp::create(b, state);
    loop->replaceAllUsesWith(branch);
    loop.erase();
  }

private:
  /// `state` is the loop's carried values, and then what the last iteration passed on.
  Value startTail(ValueRange state) {
    IRMapping copies;
    copies.map(loop.getRegionIterArg(r.accumulator), state[r.accumulator]);
    copies.map(r.passed, state.drop_front(loop.getNumResults()));
    for (Operation &op : *loop.getBody())
      if ((r.tail.contains(&op) || again.contains(&op)) && &op != r.secondWait && &op != r.release)
        b.clone(op, copies);
    return copies.lookup(r.second.getResult());
  }

  Value finishTail(Value started) {
    Value done = sm::WaitOp::create(b, started, 0);
    b.clone(*r.release);
    return done;
  }

  SmallVector<Value> iteration(Value position, ValueRange state, bool hasTail) {
    IRMapping copies;
    copies.map(loop.getInductionVar(), position);
    copies.map(loop.getRegionIterArgs(), state.take_front(loop.getNumResults()));
    bool hasPingPong = sm::numWarpsOf(loop) > sm::warpsPerGroup;
    Value acc = state[r.accumulator];
    // The product in flight still reads the last iteration's operand, so this iteration's is made
    // afterwards.
    Operation *operand = r.second.getLhs().getDefiningOp();
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (r.tail.contains(&op))
        continue;
      if (&op == r.first && hasPingPong)
        sm::PingPongOp::create(b, /*passes=*/false);
      Operation *copy = b.clone(op, copies);
      if (&op == r.first && hasTail)
        acc = startTail(state);
      if (&op == r.first && hasPingPong)
        sm::PingPongOp::create(b, /*passes=*/true);
      if (&op == r.firstWait)
        cast<sm::WaitOp>(copy).setPending(hasTail);
    }
    if (hasTail) {
      acc = finishTail(acc);
      if (operand && isa<arith::TruncFOp>(operand) && loop->isAncestor(operand)) {
        Value wide = sm::PinOp::create(b, copies.lookup(operand->getOperand(0)));
        b.clone(*operand, copies)->setOperand(0, wide);
      }
    }
    copies.map(r.secondWait.getResult(), acc);
    auto copyOf = [&](Value value) { return copies.lookupOrDefault(value); };
    SmallVector<Value> next = llvm::map_to_vector(loop.getYieldedValues(), copyOf);
    llvm::append_range(next, llvm::map_range(r.passed, copyOf));
    return next;
  }

  Rotation &r;
  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  SetVector<Operation *> again;
};

struct RotateProducts : impl::RotateProductsBase<RotateProducts> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (std::optional<Rotation> rotation = match(loop))
        if (Rotator rotator(*rotation, loop); rotator.fits())
          rotator.run();
    });
  }
};

} // namespace
} // namespace tilec
