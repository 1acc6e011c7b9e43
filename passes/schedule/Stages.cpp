//===- Stages.cpp - Which ops of a loop run an iteration late -------------===//
#include "passes/schedule/Stages.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Shapes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec {
namespace {

Cause isLookedAt() {
  return {"the loop computes with its result, or looks at its accumulator",
          "add it to a sum that nothing else in the loop reads", true};
}

/// The one use of `value` that does not just pass it through an arm that skips the iteration.
OpOperand *soleUseOf(Value value, const Stages &stages) {
  Operation *guard = stages.block->getParentOp();
  auto uses =
      llvm::filter_to_vector(llvm::make_pointer_range(value.getUses()), [&](OpOperand *use) {
        Operation *user = use->getOwner();
        return !isa<scf::YieldOp>(user) || user->getParentOp() != guard ||
               user->getBlock() == stages.block;
      });
  return uses.size() == 1 && uses[0]->getOwner()->getBlock() == stages.block ? uses[0] : nullptr;
}

/// Whether what `handed`, an operand of the block's terminator, gives is next carried as `carried`,
/// and is seen nowhere else.
bool closes(OpOperand &handed, BlockArgument carried, Stages &stages) {
  OpOperand *next = stages.loop.getTiedLoopYieldedValue(carried);
  auto guard = dyn_cast<scf::IfOp>(stages.block->getParentOp());
  if (!guard)
    return &handed == next;
  unsigned place = handed.getOperandNumber();
  Block *skips = stages.block == guard.thenBlock() ? guard.elseBlock() : guard.thenBlock();
  return next->get() == guard.getResult(place) && next->get().hasOneUse() &&
         skips->getTerminator()->getOperand(place) == carried && carried.hasNUses(2);
}

/// The ops from `carried` to its next value, if they are elementwise ones and then products, and
/// nothing else sees it meanwhile.
SmallVector<Operation *> recurrenceOf(BlockArgument carried, Stages &stages) {
  SmallVector<Operation *> ops;
  bool hasProduct = false;
  for (OpOperand *use = soleUseOf(carried, stages); use;) {
    Operation *op = use->getOwner();
    if (isa<scf::YieldOp>(op))
      return hasProduct && closes(*use, carried, stages) ? ops : SmallVector<Operation *>();
    auto product = dyn_cast<sm::WgmmaOp>(op);
    if (product ? use != &product.getAccMutable()
                : !isa<sm::WaitOp>(op) && (hasProduct || op->getNumResults() != 1 ||
                                           !op->hasTrait<OpTrait::Elementwise>()))
      break;
    hasProduct |= static_cast<bool>(product);
    ops.push_back(op);
    use = soleUseOf(op->getResult(0), stages);
  }
  return {};
}

bool waitsForArithmetic(Operation *op, scf::ForOp loop) {
  auto product = dyn_cast<sm::WgmmaOp>(op);
  return product && isa<TensorType>(product.getLhs().getType()) &&
         !loop.isDefinedOutsideOfLoop(product.getLhs());
}

/// Makes the receives and releases of the late products' buffers late too.
std::optional<Cause> takeRings(Stages &stages) {
  for (Operation *op : SmallVector<Operation *>(stages.late.getArrayRef()))
    for (Value buffer : op->getOperands()) {
      if (!isa<sm::BufferType>(buffer.getType()) || stages.loop.isDefinedOutsideOfLoop(buffer))
        continue;
      if (!outlastsIteration(buffer, stages.loop) || buffer.getParentBlock() != stages.block)
        return Cause();
      if (!llvm::all_of(buffer.getUsers(),
                        [&](Operation *user) { return stages.late.contains(user); }))
        return Cause{"its right operand is also used earlier in the iteration"};
      for (Operation *user : sm::channelOf(buffer)->getUsers())
        if (isa<sm::ReceiveOp, sm::ReleaseOp>(user))
          stages.late.insert(user);
    }
  return std::nullopt;
}

void findPassed(Stages &stages, Operation *op) {
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (stages.loop.isDefinedOutsideOfLoop(operand) || stages.late.contains(source) ||
        llvm::any_of(stages.accumulators, [&](const Stages::Accumulator &each) {
          return operand == stages.loop.getRegionIterArg(each.carried);
        }))
      continue;
    if (source && source->getBlock() == stages.block && !isa<sm::WgmmaOp>(op) &&
        (sourceAxesOf(source) || isa<tile::SplatOp>(source))) {
      stages.repeated.insert(source);
      findPassed(stages, source);
    } else {
      stages.passed.insert(operand);
    }
  }
}

void findLeading(Stages &stages) {
  DenseSet<Value> results;
  for (Operation &op : *stages.block) {
    if (stages.late.contains(&op))
      continue;
    auto product = dyn_cast<sm::WgmmaOp>(op);
    bool needsResult = false;
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands().drop_back(product ? 1 : 0))
        needsResult |= results.contains(operand);
    });
    if (needsResult)
      return;
    if (product) {
      stages.leading.push_back(product);
      results.insert(waitOf(product));
    }
  }
}

/// The late products' sums and operands are held while the early ones' results are computed with.
int64_t registersFor(const Stages &stages, ArrayRef<sm::WgmmaOp> products) {
  int64_t held = spareRegisters, early = 0, next = 0;
  for (const Stages::Accumulator &each : stages.accumulators)
    held += registersOf(each.sum);
  for (Value value : stages.passed)
    held += registersOf(value);
  for (sm::WgmmaOp product : products) {
    if (!stages.late.contains(product))
      early += product.getAcc().getDefiningOp<sm::WaitOp>() ? 0 : registersOf(product);
    else if (Operation *last = lastStepOf(product.getLhs()))
      next += registersOf(last->getOperand(0));
    else if (isa<TensorType>(product.getLhs().getType()))
      next += registersOf(product.getLhs());
  }
  return held + std::max(early, next);
}

} // namespace

Operation *lastStepOf(Value operand) {
  Operation *op = operand.getDefiningOp();
  bool converts =
      isa_and_present<arith::TruncFOp, sm::WidenF8Op, sm::NarrowF8Op, sm::ConvertOp>(op);
  return converts && isa<TensorType>(operand.getType()) ? op : nullptr;
}

bool outlastsIteration(Value buffer, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(buffer))
    return isa<sm::BufferType>(buffer.getType());
  sm::ChannelOp ring = sm::channelOf(buffer);
  return ring && ring.getStages() > 1;
}

std::variant<Stages, Cause> assignStages(scf::ForOp loop, ArrayRef<sm::WgmmaOp> products) {
  Stages stages{loop, products[0]->getBlock()};
  Operation *holder = stages.block->getParentOp();
  if (llvm::any_of(products, [&](sm::WgmmaOp each) { return each->getBlock() != stages.block; }) ||
      (holder != loop && holder->getParentOp() != loop))
    return Cause{"the loop's products are under different conditions, or under several"};
  for (auto [place, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
    SmallVector<Operation *> ops = recurrenceOf(carried, stages);
    if (llvm::none_of(ops, [&](Operation *op) { return waitsForArithmetic(op, loop); }))
      continue;
    stages.late.insert_range(ops);
    stages.accumulators.push_back({static_cast<unsigned>(place), ops.back()->getResult(0)});
  }
  if (stages.late.empty()) {
    for (sm::WgmmaOp product : products)
      for (Value operand : product->getOperands().drop_back())
        if (isa<sm::BufferType>(operand.getType()) && !outlastsIteration(operand, loop))
          return Cause();
    if (sm::WgmmaOp first = products[0]; first.getAcc().getDefiningOp<tile::PermuteOp>())
      return Cause{"its operands are swapped to suit the tensor cores",
                   "store both with the axis that is summed over last, as in `a @ b.T`"};
    return holder == loop ? isLookedAt() : Cause{"it is under a condition"};
  }
  if (std::optional<Cause> cause = takeRings(stages))
    return *cause;
  for (Operation *op : stages.late)
    findPassed(stages, op);
  findLeading(stages);
  int64_t needed = registersFor(stages, products), budget = registerBudgetOf(kernelOf(loop));
  if (needed > budget)
    return tooLarge(llvm::formatv("running it under the next iteration takes {0} registers of each "
                                  "thread, which has {1}",
                                  needed, budget));
  return stages;
}

} // namespace tilec
