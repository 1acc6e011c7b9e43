//===- Transfer.cpp - What one tile of an access takes --------------------===//
#include "fusion/schedule/Transfer.h"

#include <cmath>
#include <numeric>

namespace tilec::fusion {
namespace {

/// A shorter row has too little room for `SkewRows.cpp` to align it.
constexpr int64_t shortestSkewed = 1024;
/// As in `Engines.cpp`.
constexpr int64_t mostBoxes = 32;

/// The rows of one box, which has the last axes of `side` that are windows; see `sm.copy`.
int64_t stackedRows(const Reach &reach, const Terms &side, const Schedule &schedule) {
  int64_t rows = 1;
  llvm::SmallDenseSet<int> indices;
  for (Term axis : llvm::reverse(side)) {
    const Move *move = reach.find(axis);
    if (!move || !move->isWindow || !indices.insert(move->index).second)
      break;
    rows *= schedule.tile(axis);
  }
  return rows;
}

} // namespace

Transfer::Transfer(const Workload::Access &access, const Schedule &schedule, Measure &measure)
    : elements(schedule.elements(access.reach.access->free)) {
  const Reach &reach = access.reach;
  int64_t bytes = bytesOf(reach.access), width = 1;
  Terms inside;
  for (Term axis : reach.run) {
    if (schedule.tile(axis) == 1)
      break;
    inside.push_back(axis);
    width *= schedule.tile(axis);
    if (axis->extent()->integer() != schedule.tile(axis))
      break;
  }
  bool isAligned = reach.isAlignedBeside(inside);
  if (isAligned && !reach.access->op)
    vector = std::gcd(width, sm::vectorBytes / bytes);
  else if (width == elements && width >= shortestSkewed && schedule.isWhole(inside[0]))
    vector = sm::vectorBytes / bytes;

  double run = 1, runs = 1;
  Terms others;
  for (const Move &move : reach.moves) {
    auto count =
        static_cast<double>(std::min(schedule.tile(move.axis), measure.extentOf(move.axis)));
    if (schedule.tile(move.axis) == 1)
      continue;
    if (runs == 1 && (move.step - run) * static_cast<double>(bytes) < sm::sectorBytes) {
      hasGaps |= move.step > run;
      run += (count - 1) * move.step;
    } else {
      runs *= count;
    }
    isRectangle &= move.isWindow;
    if (!llvm::is_contained(inside, move.axis))
      others.push_back(move.axis);
  }
  runBytes = run * static_cast<double>(bytes);
  double sectors = std::ceil(runBytes / sm::sectorBytes) + (isAligned ? 0 : 0.75);
  cacheBytes = runs * (sectors + (runBytes < sm::lineBytes ? 0.5 : 0)) * sm::sectorBytes;

  bool isWindow = isRectangle;
  isRectangle &= others.size() + !inside.empty() <= 2;
  if (vector * bytes != sm::vectorBytes)
    return;
  // Unless it is one of the main product's sides, it is a side of its own.
  bool isOneSide = true;
  fillsBuffers = others.size() <= 1;
  int64_t rows = elements / width, boxHeight = others.size() <= 1 && isWindow ? rows : 0;
  if (others.size() == 1 && !isWindow && reach.find(others[0])->page)
    boxHeight = std::gcd(rows, reach.find(others[0])->page);
  for (const Terms *side : {&schedule.rows, &schedule.columns, &schedule.depth}) {
    if (llvm::is_contained(*side, inside[0])) {
      fillsBuffers = side->back() == inside[0];
      isOneSide = side->size() == inside.size();
    } else if (others.size() > 1 && !side->empty() && llvm::is_contained(others, side->back())) {
      // The digits of one index are one window.
      const Move &inner = *reach.find(side->back());
      bool isOneIndex =
          llvm::all_of(others, [&](Term axis) { return reach.find(axis)->index == inner.index; });
      boxHeight = isOneIndex && isWindow ? rows : stackedRows(reach, *side, schedule);
    }
  }
  // A gathered copy has two axes, so none is left for a batch.
  auto isBatch = [&](Term axis) {
    return !llvm::is_contained(
        llvm::concat<const Term>(schedule.rows, schedule.columns, schedule.depth), axis);
  };
  fillsBuffers &= isWindow || others.size() <= 1 || llvm::none_of(others, isBatch);
  int64_t panel = std::gcd(width * bytes, int64_t{sm::lineBytes}), panels = width * bytes / panel;
  if (!fillsBuffers || !isOneSide || access.isMasked ||
      boxHeight < std::min<int64_t>(rows, sm::swizzleRows) || panel < sm::sectorBytes ||
      (boxHeight < rows && rows / boxHeight * panels > mostBoxes))
    return;
  boxes = static_cast<double>(rows) / static_cast<double>(boxHeight) * static_cast<double>(panels);
  // Half a sector takes longer than a whole one.
  boxRows = static_cast<double>(rows * panels) * (runBytes < sm::sectorBytes ? 3 : 1);
}

} // namespace tilec::fusion
