//===- Explain.h - The text of `tilec explain` ----------------------------===//
#pragma once

#include "fusion/Planner.h"
#include "fusion/partition/Partition.h"

namespace tilec::fusion {

std::string explainStep(int number, const Part &part, const Explained &explained);
/// Each tensor that goes through memory, with its line and the reason.
std::string explainMemory(const Body &body, const std::vector<Part> &parts);

} // namespace tilec::fusion
