//===- Equalities.h - What a func's asserts say of its extents ------------===//
//
// Each equality is solved for one name, which is then replaced in any two formulas
// that are compared. A remainder brings in an unknown for its quotient:
//
//   assert N % 2 == 0    gives   N = 2 * q
//   N // 2               is then q, and so is N - N // 2
//
// Whatever is found equal in this way is still compared at launch, so nothing
// here has to allow for overflow, or for a divisor of 0.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Symbol.h"

namespace tilec::frontend {

class Equalities {
public:
  /// Learns what it can from a condition that the launcher checks.
  void learn(const manifest::Expr &condition);
  bool prove(const Symbol &a, const Symbol &b) const;

private:
  struct Solution {
    manifest::Expr name;
    Symbol value;
  };

  static Symbol substitute(const Symbol &formula, const Solution &solution);
  Symbol substituteAll(Symbol formula) const;
  void learnZero(const Symbol &difference);

  std::vector<Solution> solutions; ///< Each is free of the names that the earlier ones solve for.
  std::vector<Symbol> zeros;       ///< The differences that could be solved for no name.
  int quotients = 0;
};

} // namespace tilec::frontend
