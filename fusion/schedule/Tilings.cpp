//===- Tilings.cpp - Enumerates the schedules of a formula ----------------===//
//
// Without products, a schedule is a choice of the reduced axes to hold whole, of a
// width for an axis that is contiguous in memory, of a second axis, and of a budget
// of elements, which the other axes fill in the order of memory.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Tilings.h"

#include "fusion/schedule/Workload.h"
#include "fusion/terms/Ragged.h"
#include "support/StableSort.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// An operand that is larger than this leaves L2 unless the programs that share it run together.
constexpr double sharedInCache = 8e6;
constexpr size_t mostSeconds = 4;

} // namespace

Tiler::Tiler(Pool &pool, const Formula &formula, Measure &measure, const sm::Target &target,
             Judge judge)
    : formula(formula), measure(measure), target(target), judge(judge), nests(formula) {
  std::vector<Term> terms = formula.terms();
  for (Term term : terms)
    if (term->isAccess())
      reaches.emplace_back(pool, term, measure);
  stableSort(reaches, [&](const Reach &a, const Reach &b) {
    return std::pair(a.footprint, a.moves.size()) > std::pair(b.footprint, b.moves.size());
  });
  SetVector<Term> ordered;
  for (const Reach &reach : reaches)
    for (const Move &move : reach.moves)
      ordered.insert(move.axis);
  ordered.insert_range(llvm::reverse(formula.axes));
  for (const Nest &nest : nests.all)
    ordered.insert_range(nest.axes);
  axes = Terms(ordered.getArrayRef());
  shapes = shapesOf(terms, nests);
  for (Term term : terms)
    if (isRound(term) && llvm::any_of(axes, [&](Term axis) {
          return isPartOfRagged(axis) ||
                 (llvm::is_contained(formula.axes, axis) && lengthIn(formula.effects, axis));
        }))
      rounds.push_back(term);
}

int64_t Tiler::wholeTileOf(Term axis) const {
  int64_t extent = std::min(measure.extentOf(axis), int64_t{1} << 30);
  bool isLong = extent > sm::longestRowInABlock;
  // A long row that is not whole vectors is skewed in its tile; see SkewRows.cpp.
  if (axis->extent()->integer())
    return isLong && extent % 8 ? llvm::alignTo(extent + sm::lineBytes, 4096) : extent;
  int64_t power = llvm::PowerOf2Ceil(extent);
  return llvm::alignTo(extent, extent <= 32 ? power : power / (isLong ? 16 : 4));
}

void Tiler::fill(Schedule &schedule, ArrayRef<Term> order, int64_t budget, int64_t most) const {
  for (Term axis : order) {
    // A program has one round, so that it has one length to stop at.
    if (schedule.has(axis) || llvm::is_contained(rounds, axis))
      continue;
    int64_t room = most;
    for (const Terms &shape : shapes)
      if (llvm::is_contained(shape, axis))
        room = std::min(room, budget / schedule.elements(shape));
    int64_t whole = wholeTileOf(axis);
    int64_t tile = whole <= room ? whole : llvm::bit_floor<uint64_t>(std::max<int64_t>(room, 1));
    if (tile > 1)
      schedule.tiles.emplace_back(axis, tile);
  }
}

double Tiler::offer(Schedule schedule) {
  // Axes that are abreast share the tile of the first.
  if (auto *first =
          llvm::find_if(schedule.tiles, [](auto each) { return each.first->isAbreast(); });
      first != schedule.tiles.end()) {
    auto shared = *first;
    llvm::erase_if(schedule.tiles,
                   [&](auto each) { return each.first->isAbreast() && each != shared; });
    for (Term axis : formula.abreast())
      schedule.tiles.append(axis != shared.first, {axis, shared.second});
  }
  for (Term axis : axes) {
    bool isShared = llvm::any_of(reaches, [&](const Reach &reach) {
      return reach.footprint > sharedInCache && !reach.access->varies(axis);
    });
    if (isShared && !schedule.has(axis))
      schedule.tiles.emplace_back(axis, 1);
    if (!axis->extent()->integer() && !axis->part() && formula.isSerial(axis) &&
        schedule.tile(axis) > 1 && schedule.tile(axis) >= measure.valueOf(axis->extent()))
      schedule.assumedWhole.push_back(axis);
  }
  return judge(schedule);
}

void Tiler::tileStreams(const Schedule &held) {
  SetVector<Term> inners;
  for (const Reach &reach : reaches)
    if (reach.footprint * 8 >= reaches[0].footprint && inners.size() < 2)
      for (const Move &move : reach.moves)
        if (measure.extentOf(move.axis) > 1) {
          inners.insert(move.axis);
          break;
        }
  if (inners.empty())
    inners.insert(axes[0]);
  Terms seconds = llvm::filter_to_vector<4>(
      axes, [&](Term axis) { return !held.has(axis) && measure.extentOf(axis) > 1; });
  seconds.truncate(std::min(seconds.size(), mostSeconds + 1));
  seconds.append(seconds.empty(), axes[0]);
  SmallVector<int64_t> budgets{256, 1024, 2048, 4096, 8192};
  // Two long rows share whatever they are both multiplied by.
  budgets.append(held.tiles.size() == 1 && held.tiles[0].second > 4096, 16384);
  for (Term inner : inners)
    for (int64_t width : {1, 16, 32, 64, 128, 256, 1024, 8192}) {
      if (width == 1 && measure.extentOf(inner) >= 8)
        continue;
      for (int64_t budget : budgets)
        for (Term second : seconds) {
          Schedule schedule = held;
          fill(schedule, inner, budget, width);
          if (!schedule.has(inner))
            schedule.tiles.emplace_back(inner, 1);
          fill(schedule, second, budget, budget);
          fill(schedule, axes, budget, budget);
          offer(schedule);
        }
      if (held.has(inner) || width >= wholeTileOf(inner))
        break;
    }
}

void Tiler::tileStreams() {
  std::vector<Terms> choices{{}};
  auto add = [&](const Terms &held) {
    if (!llvm::is_contained(choices, held))
      choices.push_back(held);
  };
  Terms serial = llvm::filter_to_vector<4>(axes, [&](Term axis) { return formula.isSerial(axis); });
  add(serial);
  for (const Nest &nest : nests.all)
    add(llvm::filter_to_vector<4>(axes, [&](Term a) { return llvm::is_contained(nest.axes, a); }));
  for (Term axis : serial)
    add({axis});
  for (const Terms &held : choices) {
    Schedule schedule;
    double elements = 1;
    for (Term axis : held)
      elements *= static_cast<double>(schedule.tiles.emplace_back(axis, wholeTileOf(axis)).second);
    if (elements <= 1 << 26)
      tileStreams(schedule);
  }
}

void Tiler::run() {
  if (!axes.empty())
    formula.hasProducts() ? tileProducts() : tileStreams();
  // One element at a time always fits.
  offer(Schedule());
}

} // namespace tilec::fusion
