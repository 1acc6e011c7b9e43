//===- Cost.cpp - Estimates the cycles of a launch ------------------------===//
//
// Each loop's iteration is charged to the units that it uses. Programs share a
// multiprocessor's units, and hide each other's waits as far as registers and shared
// memory let them be there together. They all share DRAM.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Cost.h"

#include "dialects/sm/WgmmaPlan.h"
#include "fusion/schedule/Iteration.h"
#include "fusion/schedule/Transfer.h"
#include "fusion/terms/Ragged.h"

#include <cmath>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Bytes in a cycle, for each multiprocessor.
constexpr double memoryRate = 19;
/// Between the starts of two programs, and of two that pass a scan's totals on.
constexpr double dispatchCycles = 0.35, lookBackCycles = 10;
/// Of a persistent block, to find that a program has nothing to do.
constexpr double idleCycles = 800;
/// What L2 holds on to, of data that every multiprocessor reads.
constexpr double cacheBytes = 24e6;

double real(int64_t count) { return static_cast<double>(count); }

/// Units overlap better where a producer runs ahead.
double softMaximum(std::initializer_list<double> parts, bool isSharp) {
  double most = std::max(std::max(parts), 1e-9), sum = 0;
  for (double part : parts) {
    double square = part / most * (part / most), fourth = square * square;
    sum += isSharp ? fourth * fourth : fourth;
  }
  return most * std::pow(sum, isSharp ? 0.125 : 0.25);
}

class Estimator {
public:
  Estimator(const Workload &work, const Schedule &schedule, Measure &measure,
            const sm::Target &target, const Splits &splits)
      : work(work), schedule(schedule), measure(measure), target(target), splits(splits),
        block(work, schedule, target) {}

  Cost run() {
    if (!block.fits)
      return cost;
    grid = schedule.grid(work.formula);
    blocks = llvm::map_to_vector(grid, [&](Term axis) { return blocksOf(axis); });
    cost.registers = block.registers;
    cost.sharedBytes = block.sharedBytes;
    for (Term axis : work.formula.abreast())
      abreast += blocksOf(axis);
    cost.programs = blocksOf(grid) * splits.count;
    for (Term axis : grid)
      cost.programs *= axis->isAbreast() ? abreast / blocksOf(axis) : 1;
    cost.slots = std::max<int64_t>(target.multiprocessors * block.resident / block.cluster, 1);
    double rounds = roundsOf(cost.programs * real(block.cluster) / target.multiprocessors);
    double waves = std::max(rounds / real(block.resident), 1.0);
    Cost::Parts &sum = cost.parts;
    double longest = 0; // Of programs that are abreast, a few may take far longer than the mean.
    for (const Workload::Loop &loop : work.loops) {
      Terms axes = loop.parent < 0 ? Terms() : cost.iterations[loop.parent].axes;
      axes.append(loop.axes);
      double count = iterationsOf(axes) * shareOf(loop);
      Cost::Parts each = iterationOf(loop, schedule, block, measure, target);
      for (auto part :
           {&Cost::Parts::tensor, &Cost::Parts::issue, &Cost::Parts::special, &Cost::Parts::cache})
        sum.*part += rounds / real(block.cluster) * count * each.*part;
      sum.latency += waves * count * each.latency;
      if (!axes.empty() && axes[0]->isAbreast())
        longest = std::max(longest, count * abreast / blocksOf(axes[0]) * each.latency);
      cost.iterations.push_back(
          {axes, std::max({each.tensor, each.issue, each.special, each.cache}), each.latency});
    }
    sum.latency = std::max(sum.latency, longest);
    sum.latency += cost.programs * (schedule.lookBackAxis ? lookBackCycles : dispatchCycles);
    countMemory();
    double idle = idlePrograms() *
                  (block.isPersistent ? idleCycles / target.multiprocessors : dispatchCycles);
    // Idle multiprocessors leave fewer requests in flight.
    sum.memory *=
        1 +
        (block.isPersistent ? 0.08 * std::max(1 - cost.programs / target.multiprocessors, 0.0) : 0);
    double spilled = std::max(block.registers - block.mostRegisters, 0);
    double uneven = block.multiplies ? unevennessOfProducts(waves) : unevennessOfStreams(waves);
    cost.total = launchCycles + idle + (block.isPersistent ? cyclesAtEnds() : 0) +
                 (1 + spilled / 12 + uneven) * softMaximum({sum.tensor, sum.issue, sum.special,
                                                            sum.cache, sum.memory, sum.latency},
                                                           block.isPersistent);
    return cost;
  }

private:
  /// Those that start past the length of their round.
  double idlePrograms() {
    double all = cost.programs;
    for (Term axis : llvm::make_filter_range(grid, isRagged))
      all *= std::ceil(real(measure.valueOf(axis->extent())) / real(schedule.tile(axis))) /
             blocksOf(axis);
    return std::max(all - cost.programs, 0.0);
  }

  /// The first operands have to arrive, and the last results to leave. A split's are wide, and
  /// all leave at once.
  double cyclesAtEnds() const { return 1000 + real(block.largest) / (isSplit() ? 4 : 16); }

  bool isSplit() const {
    return splits.count > 1 || llvm::any_of(work.loops, [](const Workload::Loop &loop) {
             return llvm::any_of(loop.axes, std::mem_fn(&Node::part));
           });
  }

  /// What is lost because the tensor cores are not kept fed, as a share of the whole.
  double unevennessOfProducts(double waves) const {
    if (!block.isPersistent)
      return target.code.hasWgmma ? 0.08 : 0;
    // A short axis inside a longer one cuts across the groups of 8 that sums are laid out in.
    auto isInterleaved = [&](const Terms &side) {
      return schedule.elements(side) >= sm::wgmmaRows &&
             schedule.tile(side.back()) < sm::swizzleRows;
    };
    // Few rows become the columns, or if those are few too, are padded in every stage.
    auto isShort = [&](const Terms &side) { return schedule.elements(side) < sm::wgmmaRows; };
    // Nothing runs under the epilogue of a lone warpgroup.
    bool isAlone = block.warps == sm::warpsPerGroup && waves > 1 &&
                   cost.parts.tensor > 0.6 * cost.parts.memory;
    return (block.resident > 1 ? 0.12
            : isAlone          ? 0.05
                               : 0) +
           (isShort(schedule.rows) ? (isShort(schedule.columns) ? 0.25 : 0.1) : 0) +
           (schedule.elements(schedule.rows) < sm::wgmmaWarpRows ? 0.01 : 0) +
           (isInterleaved(schedule.rows) || isInterleaved(schedule.columns) ? 0.5 : 0);
  }

  /// What is lost because memory is not kept busy, as a share of the whole.
  double unevennessOfStreams(double waves) {
    // Long programs in few warps come and go in bursts, and drain between passes.
    double each = real(block.largest) / block.threads;
    double share = 0.025 * std::max(std::log2(each / 28), 0.0) +
                   0.3 / real(block.resident * block.warps) + 0.002 * block.warps;
    bool readsAgain = llvm::any_of(work.loops, [](const auto &loop) { return loop.pass > 1; });
    // Long rows that share a block wait for each other at every barrier.
    if (const std::vector<Nest> &ends = work.loops[0].ends;
        !work.held.empty() && work.loops.size() == 1 && block.warps > sm::warpsPerGroup &&
        !ends.empty() && schedule.elements(ends[0].top->free) > 1 &&
        4 * schedule.elements(ends[0].axes) >= block.largest)
      share += 0.1;
    // The last wave of programs that loop is long, and seldom full.
    if (work.loops.size() > 1 && !isSplit() && cost.programs > 4 * target.multiprocessors)
      share += 0.2 / waves;
    // Padding holds registers, and loads nothing.
    double padded = blocksOf(grid) * real(schedule.elements(grid)) / measure.elements(grid);
    return share + (readsAgain ? 0.15 : 0) + 0.3 * std::min(padded - 1, 0.25);
  }

  /// How many blocks the busiest multiprocessor runs, if they have `mean` each.
  double roundsOf(double mean) const {
    if (!block.isPersistent)
      return std::max(mean + 0.3, 1.0);
    // Programs of unequal lengths go in pairs.
    bool isPaired = mean > 1 && llvm::any_of(work.loops, std::mem_fn(&Workload::Loop::bounded));
    return isPaired ? 2 * std::ceil(mean / 2) : std::ceil(mean);
  }

  double blocksOf(ArrayRef<Term> axes) {
    double count = 1;
    for (Term axis : axes)
      count *= std::ceil(real(measure.extentOf(axis)) / real(schedule.tile(axis)));
    return count;
  }

  double iterationsOf(ArrayRef<Term> axes) {
    auto isSplit = [&](Term axis) { return axis->part() || llvm::is_contained(splits.axes, axis); };
    Terms split = llvm::filter_to_vector<4>(axes, isSplit);
    if (split.empty())
      return blocksOf(axes) / (!axes.empty() && axes[0]->isAbreast() ? abreast : 1);
    double parts = split[0]->part() ? real(measure.extentOf(split[0]->part())) : splits.count;
    return blocksOf(axes) / blocksOf(split) * std::ceil(blocksOf(split) / parts);
  }

  /// How much of its axis a loop runs along, on average.
  double shareOf(const Workload::Loop &loop) {
    if (!loop.bounded)
      return 1;
    double length = real(measure.extentOf(loop.bounded));
    int64_t tile = schedule.elements(loop.growsWith), step = schedule.tile(loop.bounded);
    // Tiles that the step does not divide end with their axis; see `KernelEmitter::endsOnTile`.
    double skipped = tile > step && tile % step
                         ? (blocksOf(loop.growsWith) - 1) * real(tile) - real(step) / 2
                         : measure.elements(loop.growsWith) - real(std::max(tile, step));
    return 1 - std::clamp(skipped, 0.0, length) / length / 2;
  }

  /// The bytes that are touched while the grid's first `axes` go through all their values.
  double bytesAlong(size_t axes) {
    double bytes = 0;
    Terms seen;
    for (const Workload::Loop &loop : work.loops)
      for (const Workload::Access &access : loop.accesses) {
        Term term = access.reach.access;
        if (llvm::is_contained(seen, term))
          continue;
        seen.push_back(term);
        double part = access.reach.footprint;
        for (auto [axis, count] : llvm::drop_begin(llvm::zip_equal(grid, blocks), axes))
          part /= term->varies(axis) ? count : 1;
        bytes += part;
      }
    return bytes;
  }

  /// A tile is fetched again if too much else has been touched since it was last used.
  void countMemory() {
    bool keepsPasses =
        bytesAlong(0) / splits.count * std::min(real(cost.slots), cost.programs) < cacheBytes;
    size_t kept =
        block.multiplies ? std::min<size_t>(grid.size(), 2) : 0; // Products go in stripes.
    // Products that all run at once go in step.
    bool isOneWave = block.isPersistent && cost.programs <= real(cost.slots);
    while (kept < grid.size() && (isOneWave || bytesAlong(kept) < cacheBytes))
      ++kept;
    SmallVector<const Reach *> counted;
    for (auto [loop, iteration] : llvm::zip(work.loops, cost.iterations))
      for (const Workload::Access &access : loop.accesses) {
        const Reach &reach = access.reach;
        Term term = reach.access;
        Transfer tile(access, schedule, measure);
        double bytes = reach.footprint * (1 + (block.multiplies ? 8 : 16) / tile.runBytes);
        bytes *= !tile.hasGaps ? 1 : term->kind == Kind::Write ? 3 : 1.2;
        bool isSmall = reach.footprint < cacheBytes / 4;
        for (Term axis : ArrayRef(grid).drop_front(kept))
          bytes *= isSmall || term->varies(axis) ? 1 : blocksOf(axis);
        // Programs that miss on the same lines at once hold each other up.
        for (Term axis : ArrayRef(grid).take_front(kept))
          bytes *=
              reach.footprint > cacheBytes && !term->varies(axis) && blocksOf(axis) > 1 ? 1.2 : 1;
        // What a loop reads again on each iteration stays in L2, if all programs' shares fit.
        double share = reach.footprint;
        for (auto [axis, count] : llvm::zip_equal(grid, blocks))
          share /= term->varies(axis) ? count : 1;
        bool isNear = std::min(share * real(cost.slots), reach.footprint) < cacheBytes;
        for (Term axis : iteration.axes)
          bytes *= axis->isAbreast() || isSmall || isNear || keepsPasses || term->varies(axis)
                       ? 1
                       : blocksOf(axis);
        // Accesses of one view overlap, as far as it has no room for them side by side.
        double left = reach.span;
        bool isLaterPass = false;
        for (const Reach *other : counted) {
          isLaterPass |= other->access == term;
          if (other->access->number == term->number && other->access->kind == term->kind)
            left -= other->access == term ? reach.span : other->footprint;
        }
        if (keepsPasses || isSmall || !isLaterPass)
          bytes *= std::clamp(left / reach.footprint, 0.0, 1.0);
        counted.push_back(&reach);
        // What the kernel before has just written may still be in L2.
        bytes *= reach.isTemporary && reach.footprint < cacheBytes ? 0.5 : 1;
        double cycles = bytes / memoryRate / target.multiprocessors;
        cost.parts.memory += cycles;
        cost.traffic.emplace_back(term->free, cycles);
      }
  }

  const Workload &work;
  const Schedule &schedule;
  Measure &measure;
  const sm::Target &target;
  const Splits &splits;
  Resources block;
  Terms grid;
  SmallVector<double> blocks; ///< Along each of its axes.
  double abreast = 0;         ///< The blocks of all the axes that are.
  Cost cost;
};

} // namespace

Cost costOf(const Workload &work, const Schedule &schedule, Measure &measure,
            const sm::Target &target, const Splits &splits) {
  return Estimator(work, schedule, measure, target, splits).run();
}

} // namespace tilec::fusion
