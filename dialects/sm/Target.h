//===- Target.h - What the hardware offers --------------------------------===//
#pragma once

#include <cstdint>
#include <string_view>

namespace tilec::sm {

constexpr int warpSize = 32;
constexpr int warpsPerGroup = 4;
constexpr int maxWarps = 32;
constexpr int registersPerBlock = 65536;
/// The widest load or store, and the unit in which TMA and swizzles move data.
constexpr int vectorBytes = 16;
/// A swizzle repeats after this many rows.
constexpr int swizzleRows = 8;
/// What TMA can copy at once.
constexpr int maxBoxExtent = 256, maxBoxAxes = 5;

struct Target {
  std::string_view name;
  int ptxVersion; ///< The lowest that has every instruction used, times ten.
  int64_t sharedBytes;
};

inline constexpr Target targets[] = {{"sm_90a", 80, 227 * 1024}};

inline const Target *findTarget(std::string_view name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace tilec::sm
