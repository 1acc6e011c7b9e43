//===- Workload.h - What a program does in each of its loops --------------===//
//
// It is what the emitter would write, once it is known which axes are loops, but with
// no tile sizes. So it is made once for many schedules. Work that a loop repeats
// is counted in that loop, which is how recomputing a value shows in its cost.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/schedule/Reach.h"
#include "fusion/schedule/Schedule.h"

namespace tilec::fusion {

struct Workload {
  /// Elementwise work on tiles with these axes: instructions for each element, in all and in the
  /// units for special functions.
  struct Arithmetic {
    Terms axes;
    double plain = 0, special = 0;
  };
  struct Access {
    Reach reach;
    Term product = nullptr; ///< The one that takes it as an operand, as it is.
    bool isMasked = false;
  };
  /// Tiles that are in registers together, each with the 32-bit words of an element.
  using Held = llvm::SmallVector<std::pair<Terms, double>>;
  struct Loop {
    int parent;
    Terms axes;
    int pass; ///< 0 for a loop of writes.
    bool canSplit = false;
    Terms growsWith = {};   ///< The axes whose place bounds it, as in a causal mask.
    Term bounded = nullptr; ///< The one of `axes` that this is true of.
    std::vector<Arithmetic> arithmetic = {};
    std::vector<Access> accesses = {};
    std::vector<Nest> steps = {}, ends = {}; ///< The reductions that it adds to, and finishes.
    Terms scans = {};

    /// Whether it may run more than once in a program.
    bool repeats() const { return !axes.empty() && !axes[0]->isAbreast(); }
    /// Whether an operand lies in the buffer of a wider one; see `StageOperands.cpp`.
    bool borrows(Term read, const Schedule &schedule) const;
  };

  /// Only whether each axis of `schedule` is whole matters.
  Workload(Pool &pool, Formula formula, const Schedule &schedule, Measure &measure);

  Formula formula;
  std::vector<Loop> loops;   ///< Outer ones first. The first is the program itself.
  std::vector<Terms> shapes; ///< The axes of each of the largest tiles.
  std::vector<Held> held;    ///< While each reduction of a whole axis is waited for.
  /// A scan is carried round the loop of the writes, so it must not stand in any other. No loop
  /// may read what another has overwritten, or count on the bits of a sum that it makes again.
  bool isRight = true;
};

/// The axes of each of `terms` whose own are not among those of another.
std::vector<Terms> shapesOf(llvm::ArrayRef<Term> terms, const Nests &nests);

} // namespace tilec::fusion
