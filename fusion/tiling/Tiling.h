//===- Tiling.h - The schedules that are worth a kernel, and their costs --===//
#pragma once

#include "dialects/sm/TensorCores.h"
#include "fusion/Formula.h"
#include "target/Target.h"

namespace tilec::fusion {

/// Each is the best at some size. The first applies at every size, and is a fair choice at most.
std::vector<Schedule> schedulesOf(Pool &pool, const Formula &formula, const sm::Target &target);

/// Roughly the cycles that a launch takes.
manifest::Expr costOf(Pool &pool, const Formula &formula, const Schedule &schedule,
                      const sm::Target &target);

/// Whether the grid leaves the GPU room for splits, and `schedule.split` is long enough for two.
Term isWorthSplitting(Pool &pool, const Formula &formula, const Schedule &schedule,
                      const sm::Target &target);
/// In how many splits `schedule.split` would fill the GPU.
Term splitsOf(Pool &pool, const Formula &formula, const Schedule &schedule,
              const sm::Target &target);

inline int64_t bytesOf(Term term) { return (term->type.getIntOrFloatBitWidth() + 7) / 8; }

inline bool takesTensorCores(Term product) {
  return sm::takesTensorCores((*product)[1]->type, product->type, bool(product->attribute));
}

} // namespace tilec::fusion
