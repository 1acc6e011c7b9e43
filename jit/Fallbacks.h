//===- Fallbacks.h - Which of a func's kernels need a general variant -----===//
//
// A call that breaks the facts of a candidate's fast variants takes the cheapest
// candidate that can serve it. So a step needs general variants only for one
// candidate that applies at every size, and for those without which some size
// would cost far more: a split sum, say, but not three widths of tile.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/Fusion.h"
#include "manifest/Kernel.h"

#include <set>

namespace tilec::jit {

/// By their places among the plan's kernels.
std::set<int> kernelsWithFallbacks(const manifest::Signature &func,
                                   const manifest::LaunchPlan &plan,
                                   const std::optional<fusion::Sample> &sample);

/// The facts that hold at every launch of each kernel. One that writes only temporaries, each
/// through one argument, cannot overwrite what it reads.
std::vector<manifest::Facts> certainFactsOf(const manifest::Signature &func,
                                            const fusion::Planned &planned);

} // namespace tilec::jit
