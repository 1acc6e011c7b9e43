//===- Planner.h - From a part of a func to a step of its plan ------------===//
#pragma once

#include "fusion/plan/Candidates.h"
#include "fusion/plan/KernelSet.h"

namespace tilec::fusion {

/// A step of the plan, and what `tilec explain` says of it.
struct Explained {
  manifest::Step step;
  std::vector<std::string> candidates;
  std::set<std::string> notes;
};

class Planner {
public:
  /// Each kernel that it derives gets `hints`, and goes to `kernels`.
  Planner(Pool &pool, tile::Hints hints, const sm::Target &target, KernelSet &kernels)
      : pool(pool), hints(std::move(hints)), target(target), kernels(kernels) {}

  /// With `onlyFirst`, there is one candidate for every size.
  Explained plan(const Formula &formula, int line, bool onlyFirst = false);
  /// The step that launches one of the user's kernels.
  Explained plan(manifest::Launch launch, tile::EntryModule kernel);

private:
  manifest::Launch emit(Draft &draft);

  Pool &pool;
  tile::Hints hints;
  const sm::Target &target;
  KernelSet &kernels;
  ExtentNames names;
};

} // namespace tilec::fusion
