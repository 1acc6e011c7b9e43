//===- CostAtLaunch.cpp - A cost as an expression of the sizes ------------===//
//
// The launcher evaluates it for each new size, so it is short: what an iteration
// takes is fixed at the sample, and only the counts follow the sizes.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Cost.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"
#include "manifest/Element.h"

namespace tilec::fusion {
namespace {

using llvm::ArrayRef;
using manifest::Expr;
using manifest::Op;

Expr apply(Op op, Expr a, Expr b) {
  if ((op == Op::Add && a == Expr::real(0)) || (op == Op::Multiply && a == Expr::constant(1)))
    return b;
  bool isConstant = a.op == Op::Constant && b.op == Op::Constant;
  Expr result = Expr::apply(op, {std::move(a), std::move(b)});
  return isConstant ? Expr{.value = evaluate(result, {}, {})} : result;
}

/// A sum of counts, each with a weight.
class Tally {
public:
  void add(const Expr &count, double weight) {
    auto known = std::ranges::find(weights, count, &std::pair<Expr, double>::first);
    (known == weights.end() ? weights.emplace_back(count, 0) : *known).second += weight;
  }
  Expr total() const {
    Expr sum = Expr::real(0);
    for (const auto &[count, weight] : weights)
      sum = apply(Op::Add, sum, apply(Op::Multiply, count, Expr::real(weight)));
    return sum;
  }

private:
  std::vector<std::pair<Expr, double>> weights;
};

} // namespace

Expr costAtLaunch(Pool &pool, const Formula &formula, const Schedule &schedule, const Cost &cost,
                  Measure &measure, const sm::Target &target) {
  auto valueOf = [&](const Expr &expr) {
    return manifest::toDouble(evaluate(expr, measure.sample.dimensions, measure.sample.arguments));
  };
  auto countOf = [&](llvm::ArrayRef<Term> axes, bool inTiles) {
    Expr count = Expr::constant(1);
    Term part = nullptr;
    for (Term axis : axes) {
      Expr extent = exprOf(pool, axis->extent());
      if (Term sharers = sharersOf(axis->extent()))
        extent = apply(Op::CeilDiv, extent, exprOf(pool, pool.max(sharers, pool.integer(1))));
      for (Term other : axis->isAbreast() && inTiles ? formula.abreast() : Terms())
        extent = other == axis ? extent : apply(Op::Add, extent, exprOf(pool, other->extent()));
      if (inTiles && schedule.tile(axis) > 1)
        extent = apply(Op::CeilDiv, extent, Expr::constant(schedule.tile(axis)));
      count = apply(Op::Multiply, count, extent);
      part = axis->part() ? axis->part() : part;
    }
    return part ? apply(Op::CeilDiv, count, exprOf(pool, part->extent())) : count;
  };
  Tally busy, latency, memory;
  for (const Cost::Iteration &iteration : cost.iterations) {
    Expr count = countOf(ArrayRef(iteration.axes).drop_while(std::mem_fn(&Node::isAbreast)), true);
    busy.add(count, iteration.busy);
    latency.add(count, iteration.latency);
  }
  constexpr double leastShare = 0.02;
  for (const auto &[axes, cycles] : cost.traffic)
    if (Expr count = countOf(axes, false); cycles > leastShare * cost.parts.memory)
      memory.add(count, cycles / std::max(valueOf(count), 1.0));
  Expr programs = countOf(schedule.grid(formula), true);
  auto inWaves = [&](int64_t slots, const Tally &each) {
    return apply(Op::Multiply, apply(Op::CeilDiv, programs, Expr::constant(slots)), each.total());
  };
  // With a part of the latency added, tiles that all keep up with memory still differ.
  Expr cycles =
      apply(Op::Add, apply(Op::Max, inWaves(target.multiprocessors, busy), memory.total()),
            apply(Op::Multiply, inWaves(cost.slots, latency), Expr::real(0.25)));
  double scale = (cost.total - launchCycles) / std::max(valueOf(cycles), 1.0);
  return apply(Op::Add, Expr::real(launchCycles), apply(Op::Multiply, cycles, Expr::real(scale)));
}

} // namespace tilec::fusion
