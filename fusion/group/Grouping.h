//===- Grouping.h - Joins groups where that saves time --------------------===//
#pragma once

#include "fusion/lower/Lower.h"
#include "fusion/schedule/Search.h"

namespace tilec::fusion {

/// Gives fewer groups that do the same, in an order in which they may run. `reasons`, if it is
/// there, gets why each value that still passes between groups does.
std::vector<Group> group(Body &body, std::vector<Group> groups, Search &search,
                         llvm::DenseMap<mlir::Value, std::string> *reasons);

/// Cuts each write that is a concatenation into its parts, which may join the groups that make
/// them.
void writeInPieces(Body &body, std::vector<Group> &groups, Search &search);

/// Gives each value in the workspace the last axis that its readers and its writer like best.
void chooseLayouts(Body &body, std::vector<Group> &groups, Search &search);

/// From this size on, what one group reads from the workspace is worth having in turns.
constexpr double leastChunkedBytes = 0x1p29;
/// Of a tensor, at the sample.
double bytesOf(const Pool &pool, Measure &measure, int tensor);

/// Has each large product that only products read pass through a small temporary, in several turns.
void storeInChunks(Body &body, std::vector<Group> &groups, Search &search);

} // namespace tilec::fusion
