//===- Iteration.h - The cycles of one iteration of a loop ----------------===//
#pragma once

#include "fusion/schedule/Cost.h"
#include "fusion/schedule/Resources.h"

namespace tilec::fusion {

/// What it takes of a multiprocessor's units, and how long its program waits. DRAM is not counted.
Cost::Parts iterationOf(const Workload::Loop &loop, const Schedule &schedule,
                        const Resources &block, Measure &measure, const sm::Target &target);

} // namespace tilec::fusion
