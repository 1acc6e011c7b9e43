//===- SetAbreast.cpp - Gives each write programs of its own --------------===//
//
// Writes that share no product or reduction need not share a program. With an axis of
// each laid end to end, they are still one launch, whatever their extents:
//
//   q[m, i] = x[m] @ wq[i];  k[m, j] = x[m] @ wk[j]   =>   a grid of m by (i, then j)
//
// Skips: a write whose every axis is reduced or scanned; products of unlike depths, whose
//        programs would not end together; a plain write beside a product, whose programs
//        would stream at the pace of the product's few warps.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"

using namespace mlir;

namespace tilec::fusion {

Formula setAbreast(Pool &pool, const Formula &formula) {
  if (formula.effects.size() < 2 ||
      (!formula.hasProducts() &&
       llvm::none_of(formula.axes, [&](Term axis) { return formula.isPrivate(axis); })))
    return formula;
  Terms effects;
  DenseSet<Term> heavy, depths;
  for (auto [number, effect] : llvm::enumerate(formula.effects)) {
    size_t earlier = heavy.size();
    for (Term term : termsIn(effect)) {
      if (term->binds() && !heavy.insert(term).second)
        return formula;
      if (term->kind == Kind::Product)
        depths.insert(term->axis()->extent());
    }
    if (depths.size() > 1 || (formula.hasProducts() && heavy.size() == earlier))
      return formula;
    Terms axes = llvm::filter_to_vector<4>(effect->domain(),
                                           [&](Term axis) { return !effect->passes(axis); });
    if (effect->kind != Kind::Write || !effect->scanned.empty() || axes.empty())
      return formula;
    // Any other axis that is private would be a loop.
    auto isPrivate = [&](Term axis) { return formula.isPrivate(axis); };
    Term axis = llvm::any_of(axes, isPrivate) ? *llvm::find_if(axes, isPrivate) : axes.back();
    Term own = pool.intern({Kind::Axis,
                            axis->type,
                            {axis->extent()},
                            static_cast<int>(number),
                            pool.builder.getUnitAttr()});
    effects.push_back(pool.substitute(effect, axis, own)[0]);
  }
  Formula abreast(effects);
  abreast.notes = formula.notes;
  abreast.notes.insert("its writes may each have programs of their own");
  return abreast;
}

} // namespace tilec::fusion
