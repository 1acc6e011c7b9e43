//===- SeparateDepths.cpp - Gives the depth of scores an axis of its own --===//
//
// Axes of one extent are one axis wherever they can be, and so have one tile. A head that
// is too wide to hold must be looped along in the scores, but shared out in the result:
//
//   o[s, d] = product(l, f(product(d, q[s, d], k[l, d])), v[l, d])
//     =>      product(l, f(product(e, q[s, e], k[l, e])), v[l, d])
//
// Skips: a product whose factors reduce or scan; a head that an accumulator holds.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"

namespace tilec::fusion {

Formula separateDepths(Pool &pool, const Formula &formula, Measure &measure) {
  constexpr int64_t widestHeld = 256;
  if (!formula.hasScores())
    return formula;
  Terms taken = takenAxes(formula);
  auto isPlain = [](Term factor) { return factor->nesting.empty() && factor->scanned.empty(); };
  Formula separate(pool.rewrite(formula.effects, [&](Term, Term term) {
    if (term->kind != Kind::Product || !llvm::is_contained(formula.axes, term->axis()) ||
        measure.extentOf(term->axis()) <= widestHeld || !llvm::all_of(term->factors(), isPlain))
      return term;
    Term own = pool.axis(term->axis()->extent(), taken);
    return pool.rebuild(term, pool.substitute(term->operands, term->axis(), own));
  }));
  separate.notes = formula.notes;
  return separate;
}

} // namespace tilec::fusion
