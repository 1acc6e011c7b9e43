//===- Target.h - What the hardware offers --------------------------------===//
#pragma once

#include <cstdint>
#include <string_view>

namespace tilec::sm {

constexpr int warpSize = 32;
constexpr int warpsPerGroup = 4;
constexpr int maxWarps = 32;
constexpr int registersPerBlock = 65536, maxRegisters = 255;
/// The driver takes some shared memory for each block, which `Target::sharedBytes` leaves out once.
constexpr int reservedSharedBytes = 1024;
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

/// The most registers that each thread can start with, if a multiprocessor is to hold this many
/// warps. They come in eights, from the file of one of its quarters.
constexpr int registersAmong(int warps) {
  int each = registersPerBlock / warpSize / ((warps + 3) / 4 * 4) / 8 * 8;
  return each < maxRegisters ? each : maxRegisters;
}

/// What a set of instructions can do. Ask for one of these, never for a generation.
struct Instructions {
  std::string_view name; ///< PTX's `.target`.
  int ptxVersion;        ///< The lowest that has every instruction used, times ten.
  bool runsOnLaterGpus = false;
  bool hasWgmma = false;
  /// With the `mbarrier`s that count its bytes, and `setmaxnreg` for the warp that drives it.
  bool hasTma = false;
  bool hasDependentLaunch = false; ///< A kernel may start while the one before it ends.
  bool hasBf16Atomics = false;
  bool convertsF8 = false;
  int maxCluster = 1;
  /// Dense operations in one cycle of one multiprocessor, on 16-bit elements in its tensor cores.
  int tensorRate;
};

inline constexpr Instructions ampere{
    .name = "sm_80", .ptxVersion = 70, .runsOnLaterGpus = true, .tensorRate = 2048};
inline constexpr Instructions hopper{.name = "sm_90a",
                                     .ptxVersion = 80,
                                     .hasWgmma = true,
                                     .hasTma = true,
                                     .hasDependentLaunch = true,
                                     .hasBf16Atomics = true,
                                     .convertsF8 = true,
                                     .maxCluster = 8,
                                     .tensorRate = 4096};

/// Dense operations in one cycle of one multiprocessor, or 0 if models of one capability differ.
/// Tensor cores' are in inverse proportion to an element's bytes.
struct Peaks {
  int tensor = 0;       ///< On 16-bit elements.
  int f32 = 0, f64 = 0; ///< Without tensor cores.
  bool hasF8 = false;
};

struct Target {
  std::string_view name;
  int capability; ///< The compute capability, times ten.
  const Instructions &code;
  int64_t sharedBytes;
  int warpSlots, blockSlots; ///< Of a multiprocessor.
  /// Of its usual model. Code that is compiled for the GPU at hand takes that GPU's own count.
  int multiprocessors;
  Peaks peaks = {};
  /// What the blocks on a multiprocessor share. A func is planned with that of the GPU at hand too.
  int64_t residentBytes = sharedBytes;

  /// How many blocks with this much shared memory a multiprocessor has room for.
  constexpr int blocksWith(int64_t bytes) const {
    int64_t lines = (bytes + reservedSharedBytes + lineBytes - 1) / lineBytes;
    return int((residentBytes + reservedSharedBytes) / (lines * lineBytes));
  }
};

/// Every GPU but Hopper runs sm_80's instructions, within its own limits.
inline constexpr Target targets[] = {
    {"sm_90a", 90, hopper, 227 * 1024, 64, 32, 132, {hopper.tensorRate, 256, 128, true}},
    {"sm_80", 80, ampere, 163 * 1024, 64, 32, 108, {ampere.tensorRate, 128, 64}},
    {"sm_86", 86, ampere, 99 * 1024, 48, 16, 84},
    {"sm_87", 87, ampere, 163 * 1024, 48, 16, 16},
    {"sm_89", 89, ampere, 99 * 1024, 48, 24, 142},
    {"sm_100", 100, ampere, 227 * 1024, 64, 32, 148},
    {"sm_120", 120, ampere, 99 * 1024, 48, 24, 188},
};

inline const Target *findTarget(std::string_view name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace tilec::sm
