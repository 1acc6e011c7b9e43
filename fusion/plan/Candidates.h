//===- Candidates.h - Chooses the candidates of a step --------------------===//
#pragma once

#include "fusion/schedule/Search.h"

#include <map>

namespace tilec::fusion {

struct Candidate {
  Proposal proposal;
  manifest::Expr cost; ///< Infinite where it does not apply.
};

class Chooser {
public:
  /// With `spreads`, the candidates serve any size well, and not just those near `sample`.
  Chooser(Pool &pool, const sm::Target &target, Sample sample, bool spreads)
      : search(pool, target, std::move(sample), names), pool(pool), target(target),
        spreads(spreads) {}

  /// The best at the sample comes first, and one of them applies at every size.
  std::vector<Candidate> choose(const Formula &formula);
  /// The same, but with the one of this rank taken wherever it applies.
  std::vector<Candidate> force(const Formula &formula, int rank);
  /// Just the one that applies at every size.
  std::vector<Candidate> chooseGeneral(const Formula &formula);

  /// All that `force` counts through.
  std::vector<Proposal> ranked(const Formula &formula);

  ExtentNames names;
  Search search;

private:
  std::vector<Proposal> propose(const Formula &formula, size_t count);
  manifest::Expr costOf(const Proposal &proposal, Measure &measure);
  manifest::Expr where(Term applies, manifest::Expr cost) const;

  Pool &pool;
  const sm::Target &target;
  bool spreads;
  std::map<std::pair<std::vector<int64_t>, std::vector<manifest::Scalar>>, Search> others;
};

} // namespace tilec::fusion
