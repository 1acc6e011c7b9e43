//===- HoistFactors.cpp - Moves a row's total out of a sum along the row --===//
//
// A sum whose terms are scaled by another reduction along its axis would have to
// wait for that one. With the factor outside, the two share a loop:
//
//   sum(l, e[l] / sum(l, e[l]) * v[l])  =>  sum(l, e[l] * v[l]) / sum(l, e[l])
//
// Skips:    an axis that one tile holds; a factor that costs no pass; one that is
//           made from a maximum, which is there to keep the terms in range;
//           a power of a factor, unless the terms are shifted exponentials.
// Numerics: terms are rounded before they are scaled, not after.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"

using namespace mlir;

namespace tilec::fusion {

void hoistFactors(Pool &pool, Formula &formula, const Schedule &schedule) {
  formula.effects = pool.rewrite(formula.effects, [&](Term, Term sum) {
    if (!sum->isSum() || !isa<FloatType>(sum->type) || schedule.isWhole(sum->axis()))
      return sum;
    int count = 0;
    Term hoisted = takeFactors(pool, sum, [&](Term term, Term) {
      bool waits = !term->varies(sum->axis()) && term->passes(sum->axis());
      for (Term each : termsIn(term, [](Term inner) { return !inner->binds(); }))
        waits &= !each->binds() || each->isSum();
      count += waits;
      return waits ? Factored{nullptr, term} : Factored{term};
    });
    auto isShifted = [&](Term term) { return matchShifted(pool, term, sum->axis()).has_value(); };
    if (count > 1 &&
        llvm::none_of(termsIn(sum->factors(), [](Term term) { return !term->binds(); }), isShifted))
      return sum;
    if (hoisted != sum)
      formula.notes.insert("a row's scale is applied after its sum");
    return hoisted;
  });
}

} // namespace tilec::fusion
