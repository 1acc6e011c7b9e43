//===- Iteration.cpp - The cycles of one iteration of a loop --------------===//
//
// The rates are an H200's, fitted to the times that `test/fusion/picks.py` checks.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Iteration.h"

#include "dialects/sm/WgmmaPlan.h"
#include "fusion/schedule/Transfer.h"

#include <cmath>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// What one multiprocessor does in a cycle: threads' instructions, and bytes from L2. When all
/// wait for DRAM at once, each gets less.
constexpr double issueRate = 100, specialRate = 16, cacheRate = 80, sharedRate = 30;
/// Bytes in a cycle, of a tile that is loaded in the layout of an accumulator.
constexpr double epilogueRate = 30;
constexpr double loadCycles = 1000, exchangeCycles = 250;
/// What the producer takes for an iteration, a further box, a row of a box and a gathered vector.
constexpr double roundCycles = 400, boxCycles = 70, rowCycles = 1.5, vectorCycles = 2.5;
constexpr double keptVectorCycles = 0.6;

double real(int64_t count) { return static_cast<double>(count); }

struct Iteration {
  /// Instructions of all threads. Each has a few elements of even a small tile.
  double spread(ArrayRef<Term> axes) const {
    double elements = real(schedule.elements(axes));
    return std::max(elements,
                    std::min(real(block.largest), block.threads * (elements > 1 ? 4 : 1)));
  }

  /// Whether each iteration gathers the same few rows, as in `Copies.h`.
  bool keepsRows(const Workload::Access &access, const Transfer &tile) const {
    const Reach &reach = access.reach;
    auto isKept = [&](const Move &move) {
      return move.isWindow || !llvm::is_contained(loop.axes, move.axis);
    };
    return loop.axes.size() == 1 && !reach.run.empty() && loop.axes[0] == reach.run[0] &&
           !access.isMasked && !tile.isRectangle && llvm::all_of(reach.moves, isKept) &&
           tile.elements / schedule.tile(reach.run[0]) <= sm::mostKeptRows;
  }

  bool isOneBox(const Reach &reach) const {
    return llvm::all_of(schedule.depth, [&](Term axis) {
      const Move *move = reach.find(axis);
      return move && move->isWindow && (axis == schedule.depth.back() || !schedule.isPartial(axis));
    });
  }

  void addOperand(const Workload::Access &access, const Transfer &tile, double vectors) {
    bool isKept = keepsRows(access, tile);
    if (!block.isPersistent)
      each.issue += vectors * 8;
    else if (tile.boxes == 0)
      producing += vectors * (isKept ? keptVectorCycles : vectorCycles);
    else
      producing += tile.boxRows * rowCycles + (tile.isRectangle ? 0 : tile.boxes * boxCycles / 2);
    each.tensor += tile.isRectangle
                       ? 0
                       : vectors / (block.isPersistent && tile.boxes == 0 && !isKept ? 4 : 32);
  }

  /// Whether a tile whose sides are several axes divides into slabs, as in `Slabs.h`.
  bool hasSlabs(const Workload::Access &access, const Transfer &tile) const {
    int64_t bytes = bytesOf(access.reach.access);
    return block.isPersistent && schedule.rows.size() + schedule.columns.size() > 2 &&
           !schedule.rows.empty() && !schedule.columns.empty() && (bytes == 2 || bytes == 4) &&
           tile.vector * bytes == sm::vectorBytes && !access.isMasked &&
           schedule.columns.back() == access.reach.run[0] &&
           schedule.tile(schedule.columns.back()) * bytes % sm::sectorBytes == 0 &&
           schedule.tile(schedule.rows.back()) % sm::wgmmaWarpRows == 0 &&
           access.reach.moves.size() <= sm::maxBoxAxes &&
           llvm::all_of(access.reach.moves, std::mem_fn(&Move::isWindow));
  }

  /// Each thread loads its own copy of a small tile. If that has gaps along the rows of a large
  /// one, it takes a load for each element of a vector, and a cycle of L1 for each line of each.
  void addSharedGather(const Workload::Access &access, const Transfer &tile) {
    if (block.multiplies || tile.vector > 1 || !tile.hasGaps || tile.elements * 4 > block.largest)
      return;
    for (const Workload::Access &other : loop.accesses)
      if (schedule.elements(other.reach.access->free) == block.largest &&
          !other.reach.run.empty() && access.reach.find(other.reach.run[0])) {
        double lines = std::min<double>(std::ceil(tile.runBytes / sm::lineBytes), sm::warpSize);
        each.cache += block.warps * real(Transfer(other, schedule, measure).vector) * lines;
        return;
      }
  }

  void addAccess(const Workload::Access &access) {
    Transfer tile(access, schedule, measure);
    Term term = access.reach.access;
    double elements = real(tile.elements), vectors = elements / real(tile.vector);
    // TMA adds a whole tile, while the next products run.
    if (term->accumulates() && block.isPersistent && tile.boxes > 0) {
      each.cache += 2 * tile.cacheBytes / cacheRate;
      each.issue += elements;
      return;
    }
    bool isNarrow = access.product && tile.runBytes < sm::lineBytes && access.reach.footprint > 1e6;
    each.cache += tile.cacheBytes / cacheRate * (term->isAtomic() ? 4 : isNarrow ? 1.25 : 1);
    if (access.product && tile.fillsBuffers) {
      // Tensor cores turn only 16-bit elements; any others are turned on their way to registers.
      bool isTurned = bytesOf(term) != 2 && takesTensorCores(access.product) &&
                      !llvm::any_of(loop.steps, [&](const Nest &nest) {
                        return nest.core == access.product &&
                               llvm::is_contained(nest.axes, access.reach.run[0]);
                      });
      each.tensor += isTurned ? elements * 5 / issueRate : 0;
      // Unless they are one box, runs along the depth make no matrix that the tensor cores can
      // turn.
      if (block.isPersistent && !tile.isRectangle && schedule.depth.size() > 1 &&
          !llvm::is_contained(schedule.depth, access.reach.run[0]) && !isOneBox(access.reach))
        each.tensor += vectors;
      return addOperand(access, tile, vectors);
    }
    each.issue += std::max(vectors, block.threads) * (tile.isRectangle ? 9 : 12);
    // Lanes spread over short rows that are not vectors, and the more so the more each has.
    if (!block.multiplies && tile.vector == 1 && !access.reach.run.empty() &&
        tile.runBytes > sm::lineBytes && schedule.tile(access.reach.run[0]) <= 16)
      each.cache += tile.cacheBytes / cacheRate * elements / block.threads * 0.75;
    addSharedGather(access, tile);
    if (access.product) { // The tensor cores wait while threads fetch their operand.
      each.tensor += elements * 14 / issueRate + loadCycles;
      return;
    }
    bool isLarge = tile.elements * 4 >= block.largest;
    bool isAhead = multiplies && loop.repeats() && (tile.vector > 1 || elements <= block.threads);
    if (term->kind == Kind::Read && !isAhead) {
      bool isFirst = !std::exchange(waits, true);
      hasVectors &= !isLarge || tile.vector * bytesOf(term) == sm::vectorBytes;
      each.latency += tile.cacheBytes / real(block.cluster) / sharedRate;
      // Each thread has pairs of columns, so rows that adjoin in memory come an element at a time.
      bool isTurned =
          !access.reach.run.empty() && llvm::is_contained(schedule.rows, access.reach.run[0]);
      bool isWholeLines = std::fmod(tile.runBytes, sm::lineBytes) == 0;
      double cycles = tile.cacheBytes / epilogueRate * (isTurned ? 8 : isWholeLines ? 1 : 2);
      if (block.isPersistent && isLarge)
        each.tensor += (cycles + (isFirst ? loadCycles : 0)) / real(block.resident);
    }
    // An accumulator leaves in slabs by TMA, or else in pieces of rows.
    bool isStaged = tile.boxes > 0 && tile.isRectangle &&
                    schedule.columns == ArrayRef(access.reach.run[0]) &&
                    schedule.rows.size() == 1 && bytesOf(term) > 1;
    isStaged |= term->kind == Kind::Write && hasSlabs(access, tile);
    if (block.multiplies && isLarge && !isStaged) {
      each.issue += elements * 2;
      each.tensor += term->kind == Kind::Write
                         ? tile.cacheBytes * (tile.vector > 1 ? 1 : 1 + 128 / tile.runBytes) /
                               sharedRate / real(block.resident)
                         : 0;
    }
    if (!block.multiplies && isLarge && !access.reach.moves.empty()) {
      // A tile that is loaded along one axis and stored along another goes through shared memory,
      // where the more of the second it has, the more of its banks collide.
      Term inner = access.reach.moves[0].axis;
      if (term->kind == Kind::Write && loadedAlong && loadedAlong != inner) {
        each.issue += elements * 5;
        each.special += elements * real(schedule.tile(inner)) / (bytesOf(term) > 2 ? 400 : 200);
      }
      loadedAlong = term->kind == Kind::Read ? inner : loadedAlong;
    }
  }

  /// Whether all the warps make an operand in shared memory, and meet, before any multiplies. They
  /// do if it is computed from what they load, and is on the right or lies across the depth.
  bool meetsForOperand() const {
    if (loop.steps.size() != 1)
      return false;
    Matrices tile(loop.steps[0], schedule, target);
    return llvm::any_of(loop.accesses, [&](const Workload::Access &access) {
      Term read = access.reach.access;
      return !access.product && bytesOf(read) > 1 && !access.reach.run.empty() &&
             (std::ranges::is_permutation(read->free, tile.right->free) ||
              (std::ranges::is_permutation(read->free, tile.left->free) &&
               !llvm::is_contained(loop.steps[0].axes, access.reach.run[0])));
    });
  }

  void addProduct(const Nest &nest) {
    Matrices tile(nest, schedule, target);
    double rows = real(tile.rows), columns = real(tile.columns), depth = real(tile.depth);
    double bytes = real(bytesOf(tile.left));
    isChain |= !loadedBy(tile.left) || !loadedBy(tile.right);
    if (!takesTensorCores(nest.core)) {
      each.issue += real(tile.batch) * rows * columns * depth * (1 + 24 / rows + 24 / columns) *
                    (bytes > 4 ? 2 : 1);
      each.latency += exchangeCycles;
      return;
    }
    rows = real(llvm::alignTo(tile.rows, tile.takesWgmma ? sm::wgmmaRows : 16));
    // A product that feeds another keeps its rows in each warp, so spare warps only repeat it.
    if (!tile.takesWgmma &&
        llvm::any_of(loop.steps, [](const Nest &each) { return each.core->products > 1; }))
      rows = std::max(rows, 16 * block.warps / real(tile.batch));
    columns = real(llvm::alignTo(tile.columns, 16));
    // Warpgroups that share their rows repeat a narrow product, or else meet to use its parts.
    if (sm::WgmmaPlan plan(tile.rows, tile.columns, std::max(int(block.warps), sm::warpsPerGroup));
        tile.takesWgmma && loop.steps.size() > 1 && nest.core->products == 1 &&
        plan.groups > plan.rowGroups) {
      rows *= real(plan.groups) / plan.rowGroups;
      columns = real(plan.columns);
      each.tensor += plan.columnGroups > 1 ? exchangeCycles : 0;
    }
    bytes = tile.takesWgmma || !tile.left->type.isFloat() ? bytes : std::max(bytes, 2.0);
    depth = std::ceil(depth * bytes / sm::sectorBytes) * sm::sectorBytes / bytes;
    // Small tiles read their operands from shared memory more often, and narrow ones wait for that.
    // Past 128 by 256, a tile gains nothing, and has fewer registers to spare.
    // Products of one left operand are as good as one that has all their columns.
    double all =
        columns * real(llvm::count_if(loop.steps, [&](const Nest &other) {
          return other.core == nest.core || (other.core->products == 1 && other.axes == nest.axes &&
                                             llvm::is_contained(other.core->factors(), tile.left) &&
                                             other.core->kind == Kind::Product);
        }));
    double slowing = tile.takesWgmma ? std::max({1 + 10 / rows + 14 / all, 0.6 + 36 / columns,
                                                 1.1 + rows * all / 1e6 + (rows > 192 ? 0.02 : 0)})
                                     : 1.2 + 24 / rows + 24 / columns;
    each.tensor +=
        12 + real(tile.batch) * rows * columns * depth * bytes / target.code.tensorRate * slowing;
    if (!loadedBy(tile.right) && !tile.right->free.empty())
      each.tensor += columns * depth * 3 / issueRate + exchangeCycles;
  }

  /// Shuffles, and perhaps a trip through shared memory, that finish a reduction.
  void addExchange(const Nest &nest) {
    double results = real(schedule.elements(nest.top->free));
    double lanes = std::clamp(block.threads / results, block.multiplies ? 4.0 : 1.0, block.threads);
    lanes = std::min(lanes, real(schedule.elements(nest.axes)));
    // A product's rows are spread over all the warps.
    if (llvm::any_of(nest.axes,
                     [&](Term axis) { return llvm::is_contained(schedule.rows, axis); })) {
      lanes = block.threads / 4;
      each.tensor += 2 * exchangeCycles;
    }
    if (lanes <= 1)
      return;
    each.issue += results * lanes * 2 * std::log2(lanes);
    // Totals that do not wait for each other travel together.
    if (exchanged.insert({nest.axes[0], nest.top->passes(nest.axes[0])}).second)
      each.latency += exchangeCycles * (lanes <= sm::warpSize ? 0.4 : block.cluster > 1 ? 4 : 1);
  }

  void addScan(Term scan) {
    double length = real(schedule.tile(scan->axis())),
           elements = real(schedule.elements(scan->free));
    each.issue += spread(scan->free) * (length == 1 ? 2 : 7);
    each.latency += length == 1 ? 0 : exchangeCycles;
    // Rows that lie across the lanes pass their totals from warp to warp.
    if (length > 8 && loadedAlong && loadedAlong != scan->axis())
      each.issue += elements * 4 * std::log2(length);
    if (scan->axis() == schedule.lookBackAxis) {
      each.issue += std::min(elements / length * 256, 4096.0) * 30;
      each.latency += 3 * loadCycles;
    }
  }

  /// What the tensor cores lose to everything else, where a producer feeds them.
  void addWaitsOfTensorCores() {
    double resident = real(block.resident);
    if (!multiplies || !loop.repeats()) {
      each.tensor += (each.issue + (loop.parent < 0 ? 300 : 0)) / resident;
      each.cache = std::max(each.cache, producing);
      return;
    }
    // Each slot of a ring is filled, and then read by its own iteration and under the next.
    double slotCycles = loadCycles + each.cache + each.tensor * (isChain ? 1 : 2);
    if (isChain) {
      bool regroups =
          schedule.rows.size() > 1 || schedule.columns.size() > 1 || schedule.depth.size() > 1;
      double exposed =
          meetsForOperand() ? 1 : (block.warps == 12 ? 0.18 : 0.3) * (regroups ? 2 : 1);
      each.tensor += each.issue * exposed + 360 / std::sqrt(resident);
      each.tensor *= schedule.elements(schedule.rows) > 192 ? 1.1 : 1;
    }
    double divisions = llvm::sum_of(llvm::map_range(llvm::drop_begin(loop.axes), [](Term axis) {
      return axis->extent()->integer() ? 0.4 : 0.8;
    }));
    each.tensor = std::max(each.tensor, slotCycles / real(block.stages) / resident);
    each.cache =
        std::max({each.cache, producing, roundCycles * (1 + divisions) / std::sqrt(resident)});
  }

  Cost::Parts run() {
    double counting = 6 + (block.isPersistent ? 0 : 20) * (real(loop.axes.size()) - 1);
    each.issue = block.threads * (loop.parent >= 0 ? counting : 40);
    for (const Workload::Arithmetic &tile : loop.arithmetic) {
      each.issue += tile.plain * spread(tile.axes);
      each.special += tile.special * spread(tile.axes) / specialRate;
    }
    for (const Workload::Access &access : loop.accesses)
      if (access.reach.access->kind == Kind::Read &&
          !(access.product && loop.borrows(access.reach.access, schedule)))
        addAccess(access);
    for (const Workload::Access &access : loop.accesses)
      if (access.reach.access->kind == Kind::Write)
        addAccess(access);
    for (const Nest &nest : loop.steps) {
      if (nest.core->kind == Kind::Product) {
        addProduct(nest);
        continue;
      }
      each.issue += real(schedule.elements(nest.top->free) * schedule.elements(nest.axes));
      isChain |= multiplies;
      // Sums of whole rows of an operand change layouts twice, while the tensor cores wait.
      if (multiplies && loop.repeats() && !nest.core->products &&
          schedule.loopsAmong(nest.axes).empty())
        each.tensor += 3 * exchangeCycles;
      if ((block.multiplies || nest.core->runningMax()) && !schedule.loopsAmong(nest.axes).empty())
        addExchange(nest);
    }
    for (const Nest &nest : loop.ends)
      if (nest.core->kind == Kind::Reduce)
        addExchange(nest);
    for (Term scan : loop.scans)
      addScan(scan);
    // A few warps leave more cycles in which none can issue.
    each.issue /= issueRate / (block.isPersistent && block.resident == 1 ? 1.25 : 1);

    // A warp runs in order, so it waits for its own arithmetic, and alone, for its products too.
    double groups = std::max(block.threads / (sm::warpsPerGroup * sm::warpSize), 0.25);
    each.latency += std::max(each.issue * (block.multiplies ? 1 : 1.5) / groups,
                             each.special / real(block.cluster));
    each.latency += isChain && groups <= 1 ? each.tensor : 0;
    // It also waits for the signals of each tile that it makes an operand of.
    each.latency += isChain && groups <= 1 && loop.steps.size() == 1 ? roundCycles : 0;
    each.latency += waits ? loadCycles : multiplies ? loadCycles / real(block.stages) : 0;
    // A stream's rings have two stages in flight, but start empty.
    if (waits && hasVectors && llvm::is_contained(block.streamed, &loop))
      each.latency -= loadCycles / 2;
    each.latency += loop.parent < 0 && !block.streamed.empty() ? loadCycles : 0;
    each.latency += loop.parent < 0 && !block.isPersistent ? loadCycles / 2 : 0;
    if (block.isPersistent)
      addWaitsOfTensorCores();
    return each;
  }

  const Workload::Loop &loop;
  const Schedule &schedule;
  const Resources &block;
  Measure &measure;
  const sm::Target &target;
  bool multiplies =
      llvm::any_of(loop.steps, [](const Nest &nest) { return nest.core->kind == Kind::Product; });
  Cost::Parts each = {};
  double producing = 0;
  bool waits = false;
  bool hasVectors = true; ///< In all the large tiles that it waits for.
  bool isChain = false;   ///< Whether arithmetic stands between its products.
  Term loadedAlong = nullptr;
  llvm::SmallDenseSet<std::pair<Term, int>> exchanged = {}; ///< Axes, and passes along them.
};

} // namespace

Cost::Parts iterationOf(const Workload::Loop &loop, const Schedule &schedule,
                        const Resources &block, Measure &measure, const sm::Target &target) {
  return Iteration{loop, schedule, block, measure, target}.run();
}

} // namespace tilec::fusion
