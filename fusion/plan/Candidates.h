//===- Candidates.h - Proposes the candidates for a step ------------------===//
#pragma once

#include "fusion/Formula.h"
#include "target/Target.h"

namespace tilec::fusion {

/// A kernel that has its tiles, and has not been emitted.
struct Draft {
  Formula formula;
  Schedule schedule;
};

/// A `manifest::Candidate` whose kernels have not been emitted.
struct Proposal {
  std::vector<Draft> drafts;
  manifest::Expr cost;
};

/// What `tilec explain` calls the extents that the source does not have.
using ExtentNames = llvm::DenseMap<Term, std::string>;

/// At least one of them applies at every size. With `onlyFirst`, just one does.
std::vector<Proposal> proposeCandidates(Pool &pool, const Formula &formula,
                                        const sm::Target &target, ExtentNames &names,
                                        bool onlyFirst);

} // namespace tilec::fusion
