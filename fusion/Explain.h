//===- Explain.h - The text of `tilec explain` ----------------------------===//
#pragma once

#include "fusion/partition/Partition.h"
#include "fusion/plan/Planner.h"

namespace tilec::fusion {

/// A kernel's grid and loops.
std::string explainTiles(const Pool &pool, const Draft &draft, const ExtentNames &names);
std::string explainStep(int number, const Part &part, const Explained &explained);
/// Each tensor that goes through memory, with its line and the reason.
std::string explainMemory(const Body &body, const std::vector<Part> &parts);

} // namespace tilec::fusion
