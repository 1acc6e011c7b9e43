//===- Planner.h - From one formula to the candidates for running it ------===//
#pragma once

#include "fusion/Formula.h"
#include "fusion/Fusion.h"

namespace tilec::fusion {

/// A step of the plan, and what `tilec explain` says of it.
struct Explained {
  manifest::Step step;
  std::vector<std::string> candidates;
  std::set<std::string> notes;
};

class Planner {
public:
  Planner(Pool &pool, tile::Hints hints, const sm::Target &target,
          std::vector<tile::EntryModule> &kernels)
      : pool(pool), hints(std::move(hints)), target(target), kernels(kernels) {}

  /// With `onlyFirst`, there is one candidate for every size.
  Explained plan(const Formula &formula, int line, bool onlyFirst = false);
  /// Adds a kernel under a name of its own, unless it is there already, and gives its place.
  int add(tile::EntryModule kernel);

private:
  /// A kernel that has its tiles, and has not been emitted.
  struct Draft {
    Formula formula;
    Schedule schedule;
  };
  struct Choice {
    std::vector<Draft> drafts;
    manifest::Expr cost;
  };
  void addChoices(const Formula &formula, Term condition, std::vector<Choice> &choices,
                  bool onlyFirst);
  std::vector<Draft> split(Draft draft);
  std::vector<Draft> lookBack(Draft draft);
  manifest::Launch emit(Draft &draft);
  std::string describe(const Draft &draft, int kernel) const;

  Pool &pool;
  tile::Hints hints;
  const sm::Target &target;
  std::vector<tile::EntryModule> &kernels;
  llvm::StringMap<llvm::SmallVector<int>> byText;
  llvm::DenseMap<Term, std::string> names; ///< Of extents that the source does not have.
};

} // namespace tilec::fusion
