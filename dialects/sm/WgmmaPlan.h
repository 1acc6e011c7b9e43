//===- WgmmaPlan.h - How warpgroups share a product out -------------------===//
#pragma once

#include "dialects/sm/Layout.h"
#include "target/Target.h"

namespace tilec::sm {

/// One `wgmma` gives a band of 64 rows and up to 256 columns.
constexpr int64_t wgmmaRows = 64, wgmmaMaxColumns = 256;
/// One that promotes its sums gives this many at a time: more would leave no registers beside 256.
constexpr int64_t wgmmaPromotedColumns = 128;
/// Each of a warpgroup's warps holds this many rows of a band.
constexpr int64_t wgmmaWarpRows = 16;

/// With a producer beside them, more warpgroups would leave too few registers for an accumulator.
constexpr int maxGroups = 4;

/// The warps of the producer's warpgroup that do not drive TMA.
constexpr int moverWarps = warpsPerGroup - 1, numMovers = moverWarps * warpSize;
/// The movers have registers for the places of this many gathered rows.
constexpr int mostKeptRows = 128;

/// The registers of a thread once `setmaxnreg` has shared out, in eights, what a block with this
/// many consumer warpgroups got at launch. One consumer has all that a thread can use already.
constexpr int producerRegisters(int groups) { return groups == 2 ? 40 : 32; }
constexpr int consumerRegisters(int groups) {
  int launched = registersAmong((groups + 1) * warpsPerGroup);
  return groups == 1 ? launched
                     : (launched * (groups + 1) - producerRegisters(groups)) / groups / 8 * 8;
}

/// Warpgroups split the rows if there are enough, then the columns; any left over repeat the work.
struct WgmmaPlan {
  WgmmaPlan(int64_t m, int64_t n, int numWarps);

  int64_t paddedRows() const { return rowGroups * bands * wgmmaRows; }
  int64_t paddedColumns() const { return columnGroups * columns; }

  /// The layout of the result.
  Layout accumulator() const;

  int groups, rowGroups, columnGroups = 1;
  int64_t bands, columns; ///< In each warpgroup.
};

} // namespace tilec::sm
