//===- Search.h - Finds the cheapest ways to run a formula ----------------===//
#pragma once

#include "fusion/schedule/Ranking.h"

#include <unordered_map>

namespace tilec::fusion {

/// A kernel that has its tiles, and has not been emitted.
struct Draft {
  Formula formula;
  Schedule schedule;
  Cost cost;
};

/// A `manifest::Candidate` whose kernels have not been emitted.
struct Proposal {
  std::vector<Draft> drafts;
  Term condition; ///< Under which its form is right. It is taken to hold at the sample.
  Term fits;      ///< Whether the axes that it holds fit their tiles.
  double cycles = 0;

  bool isGeneral() const { return condition->integer() == 1 && fits->integer() == 1; }
};

/// What `tilec explain` calls the extents that the source does not have.
using ExtentNames = llvm::DenseMap<Term, std::string>;

/// At one sample. It remembers formulas that differ only in their tensors, as layers do.
class Search {
public:
  Search(Pool &pool, const sm::Target &target, Sample sample, ExtentNames &names)
      : measure(pool, std::move(sample)), pool(pool), target(target), names(names) {}

  /// Cheapest first: about `count`, and then the best that are right at more sizes. It is empty
  /// if no kernel can run `formula` at every size.
  std::vector<Proposal> propose(const Formula &formula, size_t count);
  /// Of the cheapest, or infinity. Above `most`, it may be too high.
  double cyclesOf(const Formula &formula, double most = HUGE_VAL);
  /// Equal for formulas that differ only in tensors that lie alike.
  /// A rough one also ignores where reads lie that are tiny beside another access.
  size_t digestOf(const Formula &formula, bool isRough = false);
  /// The cycles that are worth adding to `cycles`, if `fused` does without what `writes` store.
  double rentOf(llvm::ArrayRef<Term> writes, const Formula &fused, double cycles);
  /// Whether what `writes` store dwarfs the func's own tensors, and may not fit in memory at all.
  bool isOversized(llvm::ArrayRef<Term> writes);

  Measure measure;

private:
  const Ranking &rank(const Formula &formula);

  /// Adds the ways to run just this form of a formula after `start`.
  void extend(const Proposal &start, const Formula &formula, size_t count, int depth,
              std::vector<Proposal> &found);
  /// Adds the cheapest of them to `start`, and says whether there is one.
  bool finish(Proposal &start, const Formula &formula, int depth);
  void append(Proposal &proposal, const Workload &work, const Schedule &schedule);
  bool split(Proposal &proposal, const Formula &formula, const Ranking::Split &choice, int depth,
             bool endsGeneral = false);
  void splitAtEverySize(const Formula &formula, std::vector<Proposal> &found);
  bool balance(Proposal &proposal, const Formula &formula);
  bool sort(Proposal &proposal, Formula formula, const Schedule &schedule);
  bool survey(Proposal &proposal, const Formula &formula, Schedule schedule);
  bool lookBack(Proposal &proposal, Formula formula, Schedule schedule, Term axis);

  Pool &pool;
  const sm::Target &target;
  ExtentNames &names;
  std::unordered_map<size_t, Ranking> rankings;
  struct Estimate {
    double cycles, ceiling;
  };
  std::unordered_map<size_t, Estimate> estimates;
  double ceiling = HUGE_VAL; ///< Nothing that would take longer is of interest just now.
  bool isEstimating = false; ///< Whether only the cycles of the best are.
};

} // namespace tilec::fusion
