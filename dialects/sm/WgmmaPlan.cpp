//===- WgmmaPlan.cpp - How warpgroups share a product out -----------------===//
#include "dialects/sm/WgmmaPlan.h"

#include "dialects/sm/Fragments.h"
#include "target/Target.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace tilec::sm {

/// A narrower product takes as long, since it waits for its left operand.
constexpr int64_t fewestSplitColumns = 32;

WgmmaPlan::WgmmaPlan(int64_t m, int64_t n, int numWarps) : groups(numWarps / warpsPerGroup) {
  int64_t allBands = divideCeilSigned(m, wgmmaRows);
  rowGroups = allBands >= groups
                  ? groups
                  : std::min<int64_t>(groups & -groups, bit_floor<uint64_t>(allBands));
  bands = divideCeilSigned(allBands, rowGroups);
  // Beneath a warpgroup digit, only powers of two can stand.
  if (!isPowerOf2_32(rowGroups))
    bands = PowerOf2Ceil(bands);
  columns = alignTo(n, fragmentExtent);
  if (int spare = groups / rowGroups; spare > 1 && n >= spare * fewestSplitColumns) {
    columnGroups = spare;
    columns = PowerOf2Ceil(divideCeilSigned(n, spare));
  }
}

Layout WgmmaPlan::accumulator() const {
  Layout layout{{{1, 1}, {0, 8}}, {{1, 2}, {1, 4}, {0, 1}, {0, 2}, {0, 4}}, {{0, 16}, {0, 32}}};
  appendDigits(layout.registers, 1, 8, columns / 8);
  bool groupsOnTop = !isPowerOf2_32(rowGroups);
  appendDigits(layout.registers, 0, wgmmaRows * (groupsOnTop ? 1 : rowGroups), bands);
  appendDigits(layout.warps, 0, wgmmaRows * (groupsOnTop ? bands : 1), rowGroups);
  appendDigits(layout.warps, columnGroups > 1 ? 1 : -1, columns, groups / rowGroups);
  return layout;
}

} // namespace tilec::sm
