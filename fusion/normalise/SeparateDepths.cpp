//===- SeparateDepths.cpp - Gives a product's depth an axis of its own ----===//
//
// Axes of one extent are one axis wherever they can be, and so have one tile and one loop. But a
// head that is too wide to hold must be looped along in the scores, and shared out in the result:
//
//   o[s, d] = product(l, f(product(d, q[s, d], k[l, d])), v[l, d])
//     =>      product(l, f(product(e, q[s, e], k[l, e])), v[l, d])
//
// And products that are added up need only one accumulator if their loops follow each other:
//
//   product(k, a, b) + product(k, c, d)  =>  product(k, a, b) + product(j, c, d)
//
// Skips: a product whose factors reduce or scan; a head that an accumulator holds.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"

namespace tilec::fusion {

Formula separateDepths(Pool &pool, const Formula &formula, Measure &measure) {
  constexpr int64_t widestHeld = 256;
  if (!formula.hasProducts())
    return formula;
  Terms taken = takenAxes(formula);
  bool hasScores = formula.hasScores();
  auto isPlain = [](Term term) {
    return term->kind == Kind::Product && llvm::all_of(term->factors(), [](Term factor) {
             return factor->nesting.empty() && factor->scanned.empty();
           });
  };
  auto along = [&](Term product, Term axis) {
    return pool.rebuild(product, pool.substitute(product->operands, product->axis(), axis));
  };
  Formula separate(pool.rewrite(formula.effects, [&](Term, Term term) {
    if (hasScores && isPlain(term) && llvm::is_contained(formula.axes, term->axis()) &&
        measure.extentOf(term->axis()) > widestHeld)
      return along(term, pool.axis(term->axis()->extent(), taken));
    for (int side : {1, 0})
      if (!hasScores && addsProducts(term, side) && isPlain((*term)[side]) &&
          (*term)[1 - side]->passes((*term)[side]->axis())) {
        Terms operands = term->operands;
        taken.push_back(pool.axis(operands[side]->axis()->extent(), taken));
        operands[side] = along(operands[side], taken.back());
        return pool.rebuild(term, operands);
      }
    return term;
  }));
  separate.notes = formula.notes;
  return separate;
}

} // namespace tilec::fusion
