//===- Lanes.h - Sets of a warp's lanes, and a value for each lane --------===//
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace tilec::sim {

using Mask = std::uint32_t;
using Row = std::array<std::uint64_t, 32>;

inline constexpr Mask allLanes = ~0U;
inline constexpr Mask bit(int lane) { return 1U << lane; }
inline constexpr int firstLane(Mask mask) { return std::countr_zero(mask); }

/// `for (int lane : Lanes{mask})`
struct Lanes {
  Mask rest;

  Lanes begin() const { return *this; }
  Lanes end() const { return {0}; }
  int operator*() const { return firstLane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Lanes &) const = default;
};

/// Calls `visit(lanes, value)` for each set of the lanes in `mask` that hold one value.
template <typename Visit>
void forEachValue(const Row &values, Mask mask, Visit visit) {
  while (mask) {
    std::uint64_t value = values[firstLane(mask)];
    Mask same = 0;
    for (int lane : Lanes{mask})
      same |= Mask(values[lane] == value) << lane;
    visit(same, value);
    mask &= ~same;
  }
}

} // namespace tilec::sim
