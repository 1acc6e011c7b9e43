//===- Ranking.cpp - The best schedules of one formula --------------------===//
#include "fusion/schedule/Ranking.h"

#include "fusion/rewrite/Rewrites.h"
#include "fusion/schedule/Tilings.h"
#include "fusion/terms/Ragged.h"

#include <list>
#include <unordered_map>

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t mostRanked = 48;

size_t digestOf(const Schedule &schedule) {
  size_t tiles = 0;
  for (auto [axis, tile] : schedule.tiles)
    tiles += tile > 1 ? size_t(llvm::hash_combine(axis, tile)) : 0;
  return llvm::hash_combine(tiles, ArrayRef(schedule.rows), ArrayRef(schedule.columns),
                            ArrayRef(schedule.depth), schedule.assumedWhole.size(),
                            schedule.assumedEven.size());
}

/// The scanned axis that programs could share by look-back, or null.
Term lookBackAxisOf(const Workload &work) {
  if (work.loops.size() != 2 || work.loops[1].scans.empty() || work.formula.hasProducts())
    return nullptr;
  const Terms &scans = work.loops[1].scans;
  bool isOne = llvm::all_of(scans, [&](Term each) {
    return each->op == scans[0]->op && each->operands == scans[0]->operands;
  });
  Term axis = scans[0]->axis();
  return isOne && work.loops[1].axes == Terms{axis} && !work.formula.passes(axis) &&
                 !work.formula.isPrivate(axis) && llvm::none_of(work.formula.axes, isRagged)
             ? axis
             : nullptr;
}

template <typename Choice>
void keep(std::multimap<double, Choice> &best, double cycles, const Choice &choice) {
  if (best.size() == mostRanked && cycles >= best.rbegin()->first)
    return;
  best.emplace(cycles, choice);
  if (best.size() > mostRanked)
    best.erase(std::prev(best.end()));
}

struct Ranker {
  const Workload &workFor(const Schedule &schedule) {
    Terms loops = schedule.loopsAmong(serial);
    auto known = std::ranges::find(works, loops, &std::pair<Terms, Workload>::first);
    return (known != works.end()
                ? *known
                : works.emplace_back(loops, workOf(pool, formula, schedule, measure)))
        .second;
  }

  double judgeSplits(const Workload &work, const Schedule &schedule, const Cost &cost) {
    double least = HUGE_VAL;
    auto add = [&](const Terms &axes, int64_t slots, double sums) {
      double blocks =
          std::ceil(measure.elements(axes) / static_cast<double>(schedule.elements(axes)));
      double count =
          slots ? std::floor(static_cast<double>(std::min(slots, mostSplits)) / cost.programs)
                : blocks;
      count = std::min(std::max(count, 2.0), blocks);
      // Even at best, it would come far behind.
      if (count < 2 ||
          (!ranking.split.empty() && cost.total / count > 2 * ranking.split.begin()->first))
        return;
      // Each split's sums are written, and then read again.
      double cycles = costOf(work, schedule, measure, target, {axes, count}).total +
                      sums * count / 4 / target.multiprocessors;
      keep(ranking.split, cycles, {schedule, axes, slots});
      least = std::min(least, cycles + launchCycles);
    };
    if (Term axis = lookBackAxisOf(work))
      add({axis}, 0, 0);
    for (const Workload::Loop &loop : work.loops) {
      if (!loop.canSplit || llvm::any_of(loop.axes, [&](Term axis) { return formula.scans(axis); }))
        continue;
      double sums = 0;
      for (const Nest &nest : loop.steps)
        if (!schedule.loopsAmong(nest.axes).empty())
          sums += measure.elements(nest.top->free);
      add(loop.axes, cost.slots, sums);
      if (formula.effects.size() > 1)
        add(loop.axes, 0, sums);
    }
    return least;
  }

  double judge(const Schedule &schedule) {
    auto [known, isNew] = judged.try_emplace(digestOf(schedule), HUGE_VAL);
    if (!isNew)
      return known->second;
    const Workload &work = workFor(schedule);
    Cost cost = costOf(work, schedule, measure, target);
    if (cost.total == HUGE_VAL)
      return HUGE_VAL;
    keep(ranking.plain, cost.total, schedule);
    if (!schedule.assumes() && cost.total < bestGeneral) {
      bestGeneral = cost.total;
      ranking.general = schedule;
    }
    bool isFull = cost.programs >= static_cast<double>(cost.slots);
    return known->second =
               std::min(cost.total, isFull ? HUGE_VAL : judgeSplits(work, schedule, cost));
  }

  Pool &pool;
  const Formula &formula;
  Measure &measure;
  const sm::Target &target;
  Ranking &ranking;
  Terms serial = llvm::filter_to_vector<4>(formula.terms(), [&](Term term) {
    return term->kind == Kind::Axis && formula.isSerial(term);
  });
  std::list<std::pair<Terms, Workload>> works = {}; ///< By the axes that are loops.
  std::unordered_map<size_t, double> judged = {};
  double bestGeneral = HUGE_VAL;
};

} // namespace

Workload workOf(Pool &pool, Formula formula, const Schedule &schedule, Measure &measure) {
  leadWithProducts(pool, formula);
  hoistFactors(pool, formula, schedule);
  makeOnline(pool, formula, schedule);
  return {pool, std::move(formula), schedule, measure};
}

Ranking::Ranking(Pool &pool, const Formula &formula, Measure &measure, const sm::Target &target) {
  Ranker ranker{pool, formula, measure, target, *this};
  auto judge = [&](const Schedule &schedule) { return ranker.judge(schedule); };
  Tiler(pool, formula, measure, target, judge).run();
  // A tile that holds its axis at the sample may also loop along it, at any size.
  for (Schedule &schedule : llvm::to_vector<0>(llvm::make_second_range(plain))) {
    schedule.assumedWhole.clear();
    schedule.assumedEven.clear();
    judge(schedule);
  }
}

} // namespace tilec::fusion
