//===- Joins.h - What two groups become, if they may be one ---------------===//
#pragma once

#include "fusion/lower/Lower.h"

namespace tilec::fusion {

/// The tensors that a group reads and writes. What is printed counts as one, which asserts read.
struct Footprint {
  Footprint(const Body &body, const Group &group);
  /// Whether the order of two groups matters.
  bool conflictsWith(const Footprint &other) const;

  llvm::SmallDenseSet<int> reads, writes;
};

/// `reader`, which computes for itself what `writes` would have left in memory; or nothing, if it
/// reads their tensors in any other way.
std::optional<Formula> forward(Pool &pool, const Formula &reader, llvm::ArrayRef<Term> writes);

/// Why no kernel may run `formula`, or null.
const char *whyIllegal(Pool &pool, const Formula &formula);

} // namespace tilec::fusion
