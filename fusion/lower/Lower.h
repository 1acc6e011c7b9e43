//===- Lower.h - From a func to the smallest groups -----------------------===//
#pragma once

#include "fusion/lower/Body.h"
#include "fusion/terms/Formula.h"

namespace tilec::fusion {

/// A kernel to derive, or else a launch of one of the user's.
struct Group {
  Formula formula;
  std::optional<manifest::Launch> launch;
  llvm::SetVector<mlir::Operation *> ops; ///< What it does of the func. The first is a root.
};

/// A group for each store, each launch and each value that might be worth storing, in the order
/// in which they run. Grouping only ever joins these.
std::vector<Group> lower(Body &body);

/// Materialises whatever inlining would read too late.
void materialiseHazards(Body &body);

/// Pins each sum or product whose bits several of `groups` make and look at, as the rounds of a
/// `topk` do. Says whether it found any.
bool pinRepeatedSums(Body &body, llvm::ArrayRef<Group> groups);

/// Passes each launch the views that were only copied for it to read.
void dropCopies(const Body &body, std::vector<Group> &groups);

} // namespace tilec::fusion
