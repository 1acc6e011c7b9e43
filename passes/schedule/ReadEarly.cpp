//===- ReadEarly.cpp - Fetch weights while the previous kernel ends -------===//
//
// A kernel waits for its predecessor only before its first op that needs it to. So reads of
// settled tensors (Overlap.h) move to the front, and memory stays busy between kernels:
//
//   x = load x; scale = rms(x); w = load w[i]  =>  w = load w[i]; x = load x; scale = rms(x)
//
// The first iterations of a loop that sums are unrolled, so that their loads move too. Other
// small loads come right after the wait, since memory is then busy and each trip is slow.
// A producer fills every stage of such a tensor's ring, and later skips those copies:
//
//   for k { copy x[k]; copy w[k] }
//     =>  for k < stages { copy w[k] }; for k { copy x[k]; if k >= stages { copy w[k] } }
//
// Skips: a read under a condition; one whose place depends on a tensor that is not settled;
//        loads past a budget of registers.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Settled.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_READEARLY
#include "passes/Passes.h.inc"

namespace {

/// Of a thread, for all that it loads before its wait, and right after.
constexpr int64_t mostRegisters = 64, mostWaitingRegisters = 32;
/// Iterations, and the ops of one.
constexpr int64_t mostPeeled = 4;
constexpr size_t longestPeeled = 48;

bool mayRunEarly(Operation *op) {
  return !op->getNumRegions() && !mustWait(op) && (isMemoryEffectFree(op) || isa<tile::LoadOp>(op));
}

/// Unrolls the first iterations of a short loop that waits, as many as `registers` hold the settled
/// loads of. Those loads are made whether or not the iteration runs, and like any stay inside their
/// tensors.
void peel(scf::ForOp loop, int64_t registers) {
  SetVector<Operation *> loading;
  int64_t each = 0;
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>())
    if (auto slice = sourcesOf(load.getResult()); llvm::all_of(slice, mayRunEarly)) {
      loading.insert_range(slice);
      each += registersOf(load);
    }
  auto isPlain = [](Operation &op) {
    return !op.getNumRegions() && (isMemoryEffectFree(&op) || isa<tile::LoadOp>(op));
  };
  if (!each || !mustWait(loop) || loop.getBody()->getOperations().size() > longestPeeled ||
      !llvm::all_of(*loop.getBody(), isPlain))
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  for (int64_t left = std::min(registers / each, mostPeeled); left > 0; --left) {
    Value counter = loop.getLowerBound();
    IRMapping copies;
    copies.map(loop.getInductionVar(), counter);
    copies.map(loop.getRegionIterArgs(), loop.getInits());
    for (Operation &op : *loop.getBody())
      if (loading.contains(&op))
        b.clone(op, copies);
    Value runs = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, counter, loop.getUpperBound());
    auto iteration = scf::IfOp::create(b, loop.getResultTypes(), runs, /*withElseRegion=*/true);
    for (OpBuilder inside = iteration.getThenBodyBuilder(); Operation &op : *loop.getBody())
      if (!loading.contains(&op))
        inside.clone(op, copies);
    OpBuilder otherwise = iteration.getElseBodyBuilder();
    scf::YieldOp::create(otherwise, loop.getLoc(), loop.getInits());
    loop.getInitArgsMutable().assign(iteration.getResults());
    loop.setLowerBound(arith::AddIOp::create(b, counter, loop.getStep()));
  }
}

/// Whether nothing that the kernel itself does can change what `op` gives.
bool mayRunFirst(Operation *op) {
  auto load = dyn_cast<tile::LoadOp>(op);
  return !op->getNumRegions() && (load ? isConstant(load.getView()) : isMemoryEffectFree(op));
}

/// Moves loads of `body` to its front, as far as `registers` hold them, if their slices all pass
/// `mayMove`. Gives the registers that are left.
int64_t hoistLoads(Block &body, int64_t registers, function_ref<bool(Operation *)> mayMove) {
  SetVector<Operation *> moved;
  for (tile::LoadOp load : body.getOps<tile::LoadOp>())
    if (SetVector<Operation *> slice = sourcesOf(load.getResult());
        registersOf(load) <= registers && llvm::all_of(slice, mayMove)) {
      registers -= registersOf(load);
      moved.insert_range(slice);
    }
  Operation *first = nullptr;
  for (Operation &op : llvm::make_early_inc_range(body))
    if (!moved.contains(&op))
      first = first ? first : &op;
    else if (first)
      op.moveBefore(first);
  return registers;
}

void loadEarly(Block &body) {
  int64_t left = hoistLoads(body, mostRegisters, mayRunEarly);
  if (auto loops = body.getOps<scf::ForOp>(); !loops.empty() && (*loops.begin())->getNumResults())
    peel(*loops.begin(), left);
  hoistLoads(body, mostWaitingRegisters, [](Operation *op) {
    return mayRunFirst(op) && (mustWait(op) || !isa<tile::LoadOp>(op));
  });
  hoistLoads(body, mostRegisters, mayRunEarly);
}

/// The loops around `copy`, outermost first; or none, unless its first fills can be made early.
SmallVector<scf::ForOp> loopsAround(sm::CopyOp copy, Block &producer) {
  SmallVector<scf::ForOp> loops;
  SmallVector<Value> needed = scalarsOf(copy);
  for (Operation *op = copy; op->getBlock() != &producer;) {
    auto loop = dyn_cast<scf::ForOp>(op = op->getParentOp());
    if (!loop)
      return {};
    loops.insert(loops.begin(), loop);
    needed.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
  }
  auto isCounter = [](Value value) {
    return !isa<BlockArgument>(value) || loopCountedBy(value) ||
           value.getParentBlock()->getParentOp() == kernelOf(value.getParentBlock()->getParentOp());
  };
  bool canMove = !mustWait(copy) && llvm::all_of(needed, isCounter) &&
                 llvm::all_of(sourcesOf(needed), [&](Operation *op) {
                   return llvm::is_contained(loops, op) ||
                          (mayRunEarly(op) && llvm::all_of(op->getOperands(), isCounter));
                 });
  return canMove ? loops : SmallVector<scf::ForOp>();
}

class EarlyFill {
public:
  EarlyFill(Block &producer, Operation *before) : producer(producer), b(before->getLoc(), before) {}

  /// The innermost loop runs `stages` times at most, and each other once.
  void run(sm::CopyOp copy, ArrayRef<scf::ForOp> loops, int64_t stages) {
    b.setLoc(copy.getLoc());
    auto endOf = [&](scf::ForOp loop, Value first, Value step) -> Value {
      Value count =
          arith::ConstantIntOp::create(b, step.getType(), loop == loops.back() ? stages : 1);
      return arith::AddIOp::create(b, first, arith::MulIOp::create(b, step, count));
    };
    for (scf::ForOp loop : loops) {
      Value first = repeat(loop.getLowerBound()), step = repeat(loop.getStep());
      Value last = repeat(loop.getUpperBound());
      auto early = scf::ForOp::create(
          b, first, arith::MinSIOp::create(b, last, endOf(loop, first, step)), step);
      copies.map(loop.getInductionVar(), early.getInductionVar());
      b.setInsertionPointToStart(early.getBody());
    }
    for (Value scalar : scalarsOf(copy))
      repeat(scalar);
    repeat(copy.getView());
    b.clone(*copy, copies);

    b.setInsertionPoint(copy);
    Value isLater;
    for (scf::ForOp loop : loops) {
      Value past = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, loop.getInductionVar(),
                                         endOf(loop, loop.getLowerBound(), loop.getStep()));
      isLater = isLater ? arith::OrIOp::create(b, isLater, past) : past;
    }
    copy->moveBefore(scf::IfOp::create(b, isLater).thenYield());
  }

private:
  Value repeat(Value value) {
    Operation *op = value.getDefiningOp();
    if (op && !copies.contains(value) && producer.findAncestorOpInBlock(*op)) {
      for (Value operand : op->getOperands())
        repeat(operand);
      b.clone(*op, copies);
    }
    return copies.lookupOrDefault(value);
  }

  Block &producer;
  ImplicitLocOpBuilder b;
  IRMapping copies;
};

void fillEarly(Block &producer) {
  SmallVector<sm::CopyOp> firstFills;
  llvm::SmallDenseSet<Attribute> rings; // Loops in a row may share one.
  producer.walk([&](sm::CopyOp copy) {
    if (rings.insert(copy.getTarget().getDefiningOp<sm::ChannelOp>().getSignalsAttr()).second)
      firstFills.push_back(copy);
  });
  Operation *start = producer.empty() ? nullptr : &producer.front();
  for (sm::CopyOp copy : firstFills)
    if (SmallVector<scf::ForOp> loops = loopsAround(copy, producer); !loops.empty())
      EarlyFill(producer, start)
          .run(copy, loops, copy.getTarget().getDefiningOp<sm::ChannelOp>().getStages());
}

struct ReadEarly : impl::ReadEarlyBase<ReadEarly> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!startsEarly(kernel) || sm::clusterOf(kernel) > 1)
      return;
    if (auto roles = kernel.getOps<sm::RolesOp>(); !roles.empty())
      fillEarly((*roles.begin()).getProducer().front());
    else
      loadEarly(kernel.front());
  }
};

} // namespace
} // namespace tilec
