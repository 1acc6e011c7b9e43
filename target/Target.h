//===- Target.h - What the hardware offers --------------------------------===//
#pragma once

#include <cstdint>
#include <string_view>

namespace tilec::sm {

constexpr int warpSize = 32;
constexpr int warpsPerGroup = 4;
constexpr int maxWarps = 32;
/// The blocks of a cluster that every Hopper GPU can run.
constexpr int maxCluster = 8;
constexpr int registersPerBlock = 65536;
/// The widest load or store, and the unit in which TMA and swizzles move data.
constexpr int vectorBytes = 16;
/// Global memory is read and written in these.
constexpr int sectorBytes = 32;
/// A line of the caches, and the alignment of a buffer that TMA fills.
constexpr int lineBytes = 128;
/// Two blocks with such a row fit a multiprocessor, so that one loads while the other computes.
constexpr int64_t longestRowInABlock = 16384;
/// A swizzle repeats after this many rows.
constexpr int swizzleRows = 8;
/// What TMA can copy at once.
constexpr int maxBoxExtent = 256, maxBoxAxes = 5;

struct Target {
  std::string_view name;
  std::string_view instructions; ///< PTX's `.target`.
  int ptxVersion;                ///< The lowest that has every instruction used, times ten.
  int64_t sharedBytes;

  /// Whether it has `wgmma`, TMA and `setmaxnreg`.
  constexpr bool isHopper() const { return instructions == "sm_90a"; }
};

/// Every GPU but Hopper runs sm_80's instructions, within its own shared memory.
inline constexpr Target targets[] = {
    {"sm_90a", "sm_90a", 80, 227 * 1024}, {"sm_80", "sm_80", 70, 163 * 1024},
    {"sm_86", "sm_80", 70, 99 * 1024},    {"sm_87", "sm_80", 70, 163 * 1024},
    {"sm_89", "sm_80", 70, 99 * 1024},    {"sm_100", "sm_80", 70, 227 * 1024},
    {"sm_120", "sm_80", 70, 99 * 1024},
};

inline const Target *findTarget(std::string_view name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace tilec::sm
