//===- Planner.h - From candidates to a step of the plan ------------------===//
#pragma once

#include "fusion/plan/Candidates.h"
#include "fusion/plan/KernelSet.h"

namespace tilec::fusion {

/// Emits each kernel of `candidates`, with `hints`, into `kernels`. The drafts are left as they
/// were emitted. The step `follows` another, unless it may be the first of its func.
manifest::Step emitStep(Pool &pool, std::vector<Candidate> &candidates, int line, bool follows,
                        const tile::Hints &hints, KernelSet &kernels);

/// Gives `plan` those of the pool's temporaries that it uses, after the first `kept`.
void takeTemporaries(const Pool &pool, size_t kept, manifest::LaunchPlan &plan);

} // namespace tilec::fusion
