//===- Cost.cpp - Estimates the cycles of a launch ------------------------===//
//
// A program is bound by its products or by the bytes that it moves, padding
// included, and programs run in waves. That is enough to rank a few schedules.
// The estimate is an expression of the dimensions, for the launcher to compare.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Sizes.h"
#include "fusion/tiling/Tiling.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

using manifest::Expr;
using manifest::Op;

constexpr double launchCycles = 4000, iterationCycles = 700, programCycles = 1500;
/// What one multiprocessor does in a cycle. Products reuse their operands through L2.
constexpr double bytesFromCache = 48, bytesFromMemory = 18, plainProducts = 64;
constexpr int64_t maxSplits = 1024;

Expr apply(Op op, Expr a, Expr b) {
  bool isConstant = a.op == Op::Constant && b.op == Op::Constant;
  Expr result = Expr::apply(op, {std::move(a), std::move(b)});
  return isConstant ? Expr{.value = evaluate(result, {}, {})} : result;
}

/// A sum of counts of iterations, each with a weight.
class Tally {
public:
  void add(Term iterations, double weight) { weights[iterations] += weight; }
  Expr total(const Pool &pool) const {
    Expr sum = Expr::real(0);
    for (auto [iterations, weight] : weights)
      if (iterations->integer() != 0)
        sum =
            apply(Op::Add, sum, apply(Op::Multiply, Expr::real(weight), exprOf(pool, iterations)));
    return sum;
  }

private:
  llvm::MapVector<Term, double> weights;
};

bool hasProducts(const Formula &formula) {
  return llvm::any_of(formula.effects, [](Term effect) { return effect->products; });
}

/// How many programs run at once.
int64_t slotsOf(const Formula &formula, const Schedule &schedule, const sm::Target &target) {
  int64_t largest = 1;
  for (Term term : formula.terms())
    largest = std::max(largest, schedule.elements(term->free));
  int64_t resident = hasProducts(formula) ? 1 : std::clamp<int64_t>(32768 / largest, 1, 16);
  return target.multiprocessors * resident;
}

} // namespace

Term isWorthSplitting(Pool &pool, const Formula &formula, const Schedule &schedule,
                      const sm::Target &target) {
  Term slots = pool.integer(slotsOf(formula, schedule, target));
  Term programs = schedule.programs(pool, formula);
  Term isWorth =
      pool.both(pool.less(programs, slots),
                pool.less(pool.integer(schedule.tile(schedule.split)), schedule.split->extent()));
  if (!schedule.mostSplits)
    return isWorth;
  return pool.both(
      isWorth, pool.less(slots, pool.multiply(programs, pool.integer(schedule.mostSplits + 1))));
}

Term splitsOf(Pool &pool, const Formula &formula, const Schedule &schedule,
              const sm::Target &target) {
  Term spare = pool.floorDiv(pool.integer(std::min(slotsOf(formula, schedule, target), maxSplits)),
                             schedule.programs(pool, formula));
  // The fewest that are as short as `spare` would be, so that none is empty.
  Term blocks = schedule.blocks(pool, schedule.split), one = pool.integer(1);
  Term longest = pool.max(pool.ceilDiv(blocks, pool.max(spare, one)), one);
  return pool.max(pool.ceilDiv(blocks, longest), pool.integer(2));
}

Expr costOf(Pool &pool, const Formula &formula, const Schedule &schedule,
            const sm::Target &target) {
  auto iterationsOf = [&](ArrayRef<Term> axes) {
    Term iterations = pool.integer(1);
    for (Term axis : axes) {
      if (schedule.isWhole(axis) || !formula.isSerial(axis) || axis == schedule.lookBackAxis)
        continue;
      Term blocks = schedule.blocks(pool, axis);
      blocks = axis->part() ? pool.ceilDiv(blocks, axis->part()->extent()) : blocks;
      int passes = formula.passes(axis) + llvm::is_contained(formula.axes, axis);
      iterations = pool.multiply(iterations, pool.multiply(blocks, pool.integer(passes)));
    }
    return iterations;
  };
  bool multiplies = hasProducts(formula);
  Tally moving, computing, waiting;
  waiting.add(pool.integer(1), schedule.lookBackAxis ? 4 * iterationCycles : 0);
  DenseSet<Term> loops;
  for (Term term : formula.terms()) {
    auto elements = static_cast<double>(schedule.elements(term->free));
    if (term->isAccess()) {
      Term iterations = iterationsOf(term->free);
      moving.add(iterations,
                 elements * bytesOf(term) / (multiplies ? bytesFromCache : bytesFromMemory));
      if (loops.insert(iterations).second)
        waiting.add(iterations, iterationCycles);
    } else if (term->kind == Kind::Product) {
      for (Term operand : term->factors()) // Threads move such rows themselves, and slowly.
        moving.add(pool.select(needsCopy(pool, schedule, operand), iterationsOf(operand->free),
                               pool.integer(0)),
                   3.0 * schedule.elements(operand->free) * bytesOf(operand) / bytesFromCache);
      Terms axes = term->free;
      axes.push_back(term->axis());
      double rate = !takesTensorCores(term)
                        ? plainProducts
                        : static_cast<double>(target.code.tensorRate) / bytesOf((*term)[1]);
      // Few rows take as long as 64, and a chain has its exponentials to wait for.
      double rows =
          static_cast<double>(schedule.elements((*term)[1]->free)) / schedule.tile(term->axis());
      double padded = elements * schedule.tile(term->axis()) * std::max(64 / rows, 1.0);
      computing.add(iterationsOf(axes), padded / rate * (rows <= 64 ? 1.4 : 1));
    }
  }
  Expr programs = exprOf(pool, schedule.programs(pool, formula));
  auto inWaves = [&](int64_t slots, const Expr &each) {
    return apply(Op::Multiply, apply(Op::CeilDiv, programs, Expr::constant(slots)), each);
  };
  int64_t slots = slotsOf(formula, schedule, target);
  Expr cycles =
      multiplies ? inWaves(slots, apply(Op::Add, Expr::real(programCycles),
                                        apply(Op::Max, moving.total(pool), computing.total(pool))))
                 : apply(Op::Add, inWaves(target.multiprocessors, moving.total(pool)),
                         apply(Op::Multiply, Expr::real(0.5), inWaves(slots, waiting.total(pool))));
  return apply(Op::Add, Expr::real(launchCycles), cycles);
}

} // namespace tilec::fusion
