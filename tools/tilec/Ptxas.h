//===- Ptxas.h - Asks `ptxas` how many registers each kernel takes --------===//
#pragma once

#include "explain/report/Explanation.h"

namespace tilec::cli {

/// The first `ptxas` on the PATH, or an empty string.
std::string findPtxas();

/// Sets the registers and the occupancy of each kernel, and drops its PTX. One that `ptxas` fails
/// on keeps its bound, and the first such failure is returned.
Status countRegisters(const std::string &ptxas, report::Explanation &explanation);

} // namespace tilec::cli
