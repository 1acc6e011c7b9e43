//===- Tiling.h - The schedules that are worth a kernel, and their costs --===//
#pragma once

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

/// Tensor cores take floats of up to 16 bits, tf32 and i8.
inline bool takesTensorCores(Term product) {
  return product->attribute || bytesOf((*product)[1]) <= (product->type.isF32() ? 2 : 1);
}

} // namespace tilec::fusion
