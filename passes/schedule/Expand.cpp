//===- Expand.cpp - Write a loop whose ops run in two stages --------------===//
//
//   early(first); for i in the rest { early(i), with late(i - 1) inside }; late(last)
//
// Where a branch skips iterations, the first that runs is not known beforehand, so a
// flag is carried instead:
//
//   for i { if guard { if started { early(i), with late(before) } else { early(i) } } }
//   if started { late(last) }
//
//===----------------------------------------------------------------------===//
#include "passes/schedule/Stages.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
namespace {

using Values = SmallVector<Value>;

class Expander {
public:
  explicit Expander(Stages &stages)
      : stages(stages), loop(stages.loop), b(loop.getLoc(), loop), count(loop.getNumResults()) {}

  void peel() {
    Value runs = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, loop.getLowerBound(),
                                       loop.getUpperBound());
    auto runAll = [&] {
      Values state = iterate(startAt(loop.getLowerBound(), loop.getInitArgs()), std::nullopt);
      Value second = arith::AddIOp::create(b, loop.getLowerBound(), loop.getStep());
      auto rest = scf::ForOp::create(b, second, loop.getUpperBound(), loop.getStep(), state);
      b.setInsertionPointToStart(rest.getBody());
      ValueRange carried = rest.getRegionIterArgs();
      scf::YieldOp::create(
          b, iterate(startAt(rest.getInductionVar(), carried), carried.drop_front(count)));
      b.setInsertionPointAfter(rest);
      return finish(rest.getResults());
    };
    replaceLoop(choose(runs, runAll, [&] { return Values(loop.getInitArgs()); }));
  }

  void flag(scf::IfOp guard) {
    Values state(loop.getInitArgs());
    for (Value value : stages.passed) {
      Value zero = arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(value)));
      state.push_back(zero.getType() == value.getType()
                          ? zero
                          : tile::SplatOp::create(b, value.getType(), zero));
    }
    state.push_back(arith::ConstantIntOp::create(b, false, 1));
    auto flagged =
        scf::ForOp::create(b, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(), state);
    b.setInsertionPointToStart(flagged.getBody());
    IRMapping copies = startAt(flagged.getInductionVar(), flagged.getRegionIterArgs());
    Values added(flagged.getRegionIterArgs().drop_front(count));
    for (Operation &op : loop.getBody()->without_terminator())
      if (&op == guard)
        added = branch(guard, copies, added);
      else
        b.clone(op, copies);
    scf::YieldOp::create(b, handedOn(loop.getBody(), copies, added));

    b.setInsertionPointAfter(flagged);
    ValueRange results = flagged.getResults();
    replaceLoop(choose(
        results.back(), [&] { return finish(results.drop_back()); },
        [&] { return Values(results.take_front(count)); }));
  }

private:
  IRMapping startAt(Value counter, ValueRange state) {
    IRMapping copies;
    copies.map(loop.getInductionVar(), counter);
    copies.map(loop.getRegionIterArgs(), state.take_front(count));
    return copies;
  }

  static Values handedOn(Block *block, const IRMapping &copies, ValueRange more) {
    Values values;
    for (Value value : block->getTerminator()->getOperands())
      values.push_back(copies.lookupOrDefault(value));
    llvm::append_range(values, more);
    return values;
  }

  Values choose(Value condition, function_ref<Values()> ifTrue, function_ref<Values()> ifFalse) {
    auto branch = scf::IfOp::create(b, TypeRange(), condition, true, true);
    TypeRange types;
    for (auto [block, body] :
         {std::pair(branch.thenBlock(), ifTrue), {branch.elseBlock(), ifFalse}}) {
      b.setInsertionPointToStart(block);
      Values results = body();
      types = scf::YieldOp::create(b, results).getOperandTypes();
    }
    // Its results' types are known only now.
    b.setInsertionPointAfter(branch);
    auto typed = scf::IfOp::create(b, types, condition, false, false);
    for (auto [to, from] : llvm::zip(typed->getRegions(), branch->getRegions()))
      to.takeBody(from);
    branch.erase();
    return typed.getResults();
  }

  void replaceLoop(ValueRange results) {
    loop->replaceAllUsesWith(results);
    loop.erase();
  }

  /// Copies `guard`. `added` is what was passed on, and then the flag; so is the result.
  Values branch(scf::IfOp guard, IRMapping &copies, const Values &added) {
    auto arm = [&](Block *block) {
      if (block != stages.block) {
        for (Operation &op : block->without_terminator())
          b.clone(op, copies);
        return handedOn(block, copies, added);
      }
      Values results = choose(
          added.back(), [&] { return iterate(copies, ValueRange(added).drop_back()); },
          [&] { return iterate(copies, std::nullopt); });
      results.push_back(arith::ConstantIntOp::create(b, true, 1));
      return results;
    };
    Values results = choose(
        copies.lookupOrDefault(guard.getCondition()), [&] { return arm(guard.thenBlock()); },
        [&] { return arm(guard.elseBlock()); });
    copies.map(guard.getResults(), results);
    return Values(ArrayRef(results).drop_front(guard.getNumResults()));
  }

  /// What the late ops take: what an earlier iteration `passed`, and the sums in `copies`.
  IRMapping lateInputs(const IRMapping &copies, ValueRange passed) {
    IRMapping late;
    for (auto [carried, sum] : stages.accumulators)
      late.map(loop.getRegionIterArg(carried), copies.lookup(sum));
    late.map(stages.passed, passed);
    return late;
  }

  /// Runs those that have not run yet, or only the arithmetic among them.
  void runLate(IRMapping &late, IRMapping &copies, bool onlyArithmetic = false) {
    for (Operation &op : *stages.block)
      if ((stages.late.contains(&op) || stages.repeated.contains(&op)) && !late.contains(&op) &&
          (!onlyArithmetic || isMemoryEffectFree(&op)))
        b.clone(op, late);
    for (auto [carried, sum] : stages.accumulators)
      if (!onlyArithmetic)
        copies.map(sum, late.lookup(sum));
  }

  /// What the block hands on, and then what it passes to its late ops.
  Values iterate(IRMapping copies, std::optional<ValueRange> passed) {
    for (auto [carried, sum] : stages.accumulators)
      copies.map(sum, copies.lookup(loop.getRegionIterArg(carried)));
    IRMapping late = lateInputs(copies, passed.value_or(ValueRange()));
    // Behind a flag, ptxas takes a sum to be in flight whenever any product is, and would serialise
    // them all. So there its arithmetic comes before the first.
    if (passed && (stages.leading.empty() || stages.block != loop.getBody()))
      runLate(late, copies, /*onlyArithmetic=*/!stages.leading.empty());
    for (Operation &op : stages.block->without_terminator()) {
      if (!stages.late.contains(&op))
        b.clone(op, copies);
      if (passed && !stages.leading.empty() && &op == waitOf(stages.leading.back()))
        runLate(late, copies);
    }
    // The products in flight still read the last iteration's operands, so these are made
    // afterwards.
    for (Value value : passed ? stages.passed.getArrayRef() : ArrayRef<Value>())
      if (Operation *last = lastStepOf(value)) {
        Value input = sm::PinOp::create(b, copies.lookupOrDefault(last->getOperand(0)));
        b.clone(*last, copies)->setOperand(0, input);
      }
    return handedOn(stages.block, copies,
                    llvm::map_to_vector(stages.passed, [&](Value v) { return copies.lookup(v); }));
  }

  /// The loop's results, from its last values and then what it last passed on.
  Values finish(ValueRange state) {
    Values results(state.take_front(count));
    IRMapping sums;
    // The pin hides from LLVM that the late ops start alike here and in the loop, or it would move
    // that start to the iteration before.
    for (auto [carried, sum] : stages.accumulators)
      sums.map(sum, sm::PinOp::create(b, results[carried]).getResult());
    IRMapping late = lateInputs(sums, state.drop_front(count));
    runLate(late, sums);
    for (auto [carried, sum] : stages.accumulators)
      results[carried] = sums.lookup(sum);
    return results;
  }

  Stages &stages;
  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  size_t count; ///< Of the values that the loop carries.
};

} // namespace

void expand(Stages &stages) {
  if (!stages.leading.empty()) {
    stages.leading.front()->setAttr(leadsName, Builder(stages.loop).getUnitAttr());
    // A late product's ring is emptied an iteration later, and must not hold the others up.
    Operation *last = waitOf(stages.leading.back());
    for (Operation *op : llvm::reverse(stages.late))
      if (auto receive = dyn_cast<sm::ReceiveOp>(op))
        if (auto copy = dyn_cast<sm::CopyOp>(sm::channelOf(receive).getFiller());
            copy && copy->isBeforeInBlock(last))
          copy->moveAfter(last);
  }
  if (auto guard = dyn_cast<scf::IfOp>(stages.block->getParentOp()))
    Expander(stages).flag(guard);
  else
    Expander(stages).peel();
}

} // namespace tilec
