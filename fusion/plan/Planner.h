//===- Planner.h - From candidates to a step of the plan ------------------===//
#pragma once

#include "fusion/plan/Candidates.h"
#include "fusion/plan/KernelSet.h"

namespace tilec::fusion {

/// Which of a step's kernels follow another of their func, and start early (Overlap.h).
enum class Early { None, AllButFirst, All };

/// Emits each kernel of `candidates`, with `hints`, into `kernels`. The drafts are left as they
/// were emitted.
manifest::Step emitStep(Pool &pool, std::vector<Candidate> &candidates, int line, Early early,
                        const tile::Hints &hints, KernelSet &kernels);

/// Gives `plan` those of the pool's temporaries that it uses, after the first `kept`.
void takeTemporaries(const Pool &pool, size_t kept, manifest::LaunchPlan &plan);

} // namespace tilec::fusion
