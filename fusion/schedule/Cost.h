//===- Cost.h - Estimates the cycles of a launch --------------------------===//
#pragma once

#include "fusion/schedule/Workload.h"

namespace tilec::fusion {

/// What each launch costs, however little it does.
constexpr double launchCycles = 2500;

struct Cost {
  /// Cycles, if each of these were all that mattered. The total is a soft maximum of them.
  struct Parts {
    double tensor = 0;  ///< Products, and what keeps the tensor cores waiting.
    double issue = 0;   ///< Other instructions.
    double special = 0; ///< Special functions.
    double cache = 0;   ///< Bytes from L2.
    double memory = 0;  ///< Bytes from DRAM.
    double latency = 0; ///< One program after another, with nothing to fill their waits.
  };
  /// One iteration of a loop, and the axes of that loop and of those around it.
  struct Iteration {
    Terms axes;
    double busy, latency;
  };

  double total = HUGE_VAL; ///< Infinite if the tiles do not fit.
  Parts parts;
  int registers = 0;
  int64_t sharedBytes = 0;
  double programs = 0;
  int64_t slots = 0; ///< How many programs run at once.
  llvm::SmallVector<Iteration, 2> iterations;
  llvm::SmallVector<std::pair<Terms, double>, 4> traffic; ///< Cycles of DRAM, by the axes moved.
};

/// For a look at a split before it is made: the loops along `axes` are shared by `count` programs.
struct Splits {
  Terms axes;
  double count = 1;
};

Cost costOf(const Workload &work, const Schedule &schedule, Measure &measure,
            const sm::Target &target, const Splits &splits = {});

/// `cost` at other sizes, for the launcher. At the sample, it is `cost.total`.
manifest::Expr costAtLaunch(Pool &pool, const Formula &formula, const Schedule &schedule,
                            const Cost &cost, Measure &measure, const sm::Target &target);

} // namespace tilec::fusion
