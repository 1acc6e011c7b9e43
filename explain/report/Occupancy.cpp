//===- Occupancy.cpp - How many blocks a multiprocessor holds -------------===//
#include "explain/report/Explanation.h"

#include <algorithm>
#include <climits>

namespace tilec::report {
namespace {

/// Registers go to a thread in eights, from the file of one quarter of the multiprocessor.
constexpr int registerUnit = 8, quarters = 4;
constexpr int registersInALane = sm::registersPerBlock / quarters / sm::warpSize;

int roundUp(std::int64_t value, int unit) { return int((value + unit - 1) / unit * unit); }

} // namespace

int registerBound(const Kernel &kernel) {
  return sm::registersAmong((kernel.warps + kernel.producerWarps) *
                            std::max(kernel.residentBlocks, 1));
}

Occupancy occupancyOf(const Kernel &kernel, const sm::Target &target) {
  int warps = kernel.warps + kernel.producerWarps;
  int registers = roundUp(std::max(kernel.registers.count, 1), registerUnit);
  const std::pair<const char *, int> limits[] = {
      {"registers", registersInALane / registers * quarters / warps},
      {"shared memory", target.blocksWith(kernel.sharedBytes)},
      {"warp slots", target.warpSlots / warps},
      {"block slots", target.blockSlots},
      {"the persistent grid", kernel.persistent ? kernel.residentBlocks : INT_MAX}};
  int blocks = std::ranges::min(limits, {}, [](auto limit) { return limit.second; }).second;
  Occupancy occupancy{blocks, blocks * warps, target.warpSlots, {}};
  for (auto [what, most] : limits)
    if (most == blocks)
      occupancy.limitedBy.emplace_back(what);
  return occupancy;
}

} // namespace tilec::report
