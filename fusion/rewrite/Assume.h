//===- Assume.h - What a term comes to where something is masked ----------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

class Assumption {
public:
  /// `given` says what constant a term is taken to be, or gives null. With an axis to drop terms
  /// along, a weight of 0 or a score of -inf hides whatever it meets, even NaN, except for what a
  /// reduction along that axis gave: that is how a wholly masked row becomes NaN.
  Assumption(Pool &pool, std::function<Term(Term)> given, Term dropsAlong = nullptr)
      : pool(pool), given(std::move(given)), dropsAlong(dropsAlong) {}

  /// The constant that `term` then is, or null.
  Term valueOf(Term term);
  /// Whether `term` then leaves a reduction of this kind unchanged.
  bool isIdentity(Term term, mlir::arith::AtomicRMWKind kind);

  /// Whether a term that binds then gains nothing.
  bool vanishes(Term reduction);

private:
  Term derive(Term term);

  Pool &pool;
  std::function<Term(Term)> given;
  Term dropsAlong;
  llvm::DenseMap<Term, Term> known;
};

} // namespace tilec::fusion
