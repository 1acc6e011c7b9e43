//===- Warps.h - The warps and blocks that share a program ----------------===//
#pragma once

#include "target/Target.h"

#include <algorithm>
#include <bit>

namespace tilec::sm {

/// The rings of a loop with no products: their stages, and the most bytes for each warp. Eight
/// warps then use about all of shared memory.
constexpr int64_t streamStages = 3, streamBytesEach = 26 * 1024;

/// What decides them, for a kernel that has no use for tensor cores.
struct TileSurvey {
  int64_t largest = 1, longestRow = 0; ///< The elements of a tile, and of an axis that is reduced.
  bool multiplies = false, exchanges = false;

  /// How many blocks share a program, up to `most`.
  int cluster(int most) const {
    if (exchanges || longestRow <= longestRowInABlock)
      return 1;
    uint64_t blocks = (largest + longestRowInABlock - 1) / longestRowInABlock;
    return static_cast<int>(std::min<uint64_t>(std::bit_ceil(blocks), most));
  }

  int warpsInEach(int cluster) const {
    int warps = 1;
    // Each limit is on the elements of one thread. Warps that reduce together wait for each other,
    // more so in a cluster, and a product reads less of its operands if each thread has more sums.
    auto limit = [&] {
      if (cluster > 1 && warps >= 4)
        return 128;
      return warps < 4 && !longestRow ? 8 : warps < 8 ? 32 : multiplies ? 128 : 64;
    };
    while (warps < maxWarps && largest > limit() * warps * cluster * warpSize)
      warps *= 2;
    return warps;
  }
};

} // namespace tilec::sm
