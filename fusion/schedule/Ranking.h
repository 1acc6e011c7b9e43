//===- Ranking.h - The best schedules of one formula ----------------------===//
#pragma once

#include "fusion/schedule/Cost.h"

#include <map>

namespace tilec::fusion {

/// The most programs that share one reduction.
constexpr int64_t mostSplits = 2048;

struct Ranking {
  /// The loops along `axes` are split, to fill `slots`, or with 0 to one iteration each. If they
  /// scan, that is by look-back.
  struct Split {
    Schedule schedule;
    Terms axes;
    int64_t slots = 0;
  };

  Ranking(Pool &pool, const Formula &formula, Measure &measure, const sm::Target &target);

  /// By their cycles. Those of a split are a guess, and leave out the kernel that combines it.
  std::multimap<double, Schedule> plain;
  std::multimap<double, Split> split;
  std::optional<Schedule> general; ///< The best that assumes nothing.
};

/// Of `formula`, once it is rewritten for the loops that `schedule` has.
Workload workOf(Pool &pool, Formula formula, const Schedule &schedule, Measure &measure);

} // namespace tilec::fusion
