//===- HoistFactors.cpp - Moves a row's total out of a sum along the row --===//
//
// A sum whose terms are scaled by another reduction along its axis would have to
// wait for that one. With the factor outside, the two share a loop:
//
//   sum(l, e[l] / sum(l, e[l]) * v[l])  =>  sum(l, e[l] * v[l]) / sum(l, e[l])
//
// Requires: both sums are of exponentials below their maximum. The terms of any other
//           might overflow or vanish without the factor.
// Skips:    an axis that one tile holds; a factor that costs no pass; one that is
//           made from a maximum.
// Numerics: terms are rounded before they are scaled, not after.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"

using namespace mlir;

namespace tilec::fusion {

void hoistFactors(Pool &pool, Formula &formula, const Schedule &schedule) {
  formula.effects = pool.rewrite(formula.effects, [&](Term, Term sum) {
    if (!sum->isSum() || sum->runningMax() || schedule.isWhole(sum->axis()) ||
        !isShiftedSum(pool, sum))
      return sum;
    Term hoisted = takeFactors(pool, sum, [&](Term term, Term) {
      bool waits = !term->varies(sum->axis()) && term->passes(sum->axis());
      for (Term each : termsIn(term, [](Term inner) { return !inner->binds(); }))
        waits &= !each->binds() || isShiftedSum(pool, each);
      return waits ? Factored{nullptr, term} : Factored{term};
    });
    if (hoisted != sum)
      formula.notes.insert("a row's scale is applied after its sum");
    return hoisted;
  });
}

} // namespace tilec::fusion
