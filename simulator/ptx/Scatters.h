//===- Scatters.h - Finds the accesses whose addresses are data -----------===//
#pragma once

#include "simulator/ptx/Program.h"

namespace tilec::sim {

/// For each instruction, whether its address may be computed from what was read from memory.
std::vector<bool> findScatters(const Program &program);

} // namespace tilec::sim
