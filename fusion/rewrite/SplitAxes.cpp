//===- SplitAxes.cpp - Splits an axis that is divided ---------------------===//
//
// An index that divides an axis is no window. As two axes, it is:
//
//   o[h] = q[h] @ k[h // R]  =>  o[g * R + r] = q[g * R + r] @ k[g]
//
// That undoes a reshape that merges axes. It also shows that the heads `r` share
// their keys, so tiling may make them the rows of one product.
//
// Skips: an axis that is reduced or scanned; and, unless there is a product to
//        gain from it, a divisor that may leave a remainder.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Simplify.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Splits the axis that `quotient` divides, and gives the condition; or null.
Term split(Pool &pool, Formula &formula, Term quotient) {
  Term axis = (*quotient)[0], inner = (*quotient)[1];
  if (!llvm::is_contained(formula.axes, axis) || formula.isSerial(axis) ||
      !isKnownAtLaunch(inner) || !isAtMost(pool, pool.integer(1), inner))
    return nullptr;
  Term outer = pool.floorDiv(axis->extent(), inner);
  auto [whole, rest] = expand(axis->extent()).divide(expand(unguarded(inner)));
  if (rest.isZero() && isAtMost(pool, pool.integer(0), unguarded(inner))) {
    inner = unguarded(inner);
    outer = collect(pool, whole);
  }
  Term isExact =
      pool.compare(arith::CmpIPredicate::eq, pool.multiply(outer, inner), axis->extent());
  bool hasProduct = llvm::any_of(formula.effects, [](Term effect) { return effect->products; });
  if (!isExact->integer().value_or(hasProduct))
    return nullptr;

  Terms pair{outer->integer() == 1 ? pool.integer(0) : pool.freshAxis(outer),
             pool.freshAxis(inner)};
  formula.effects =
      pool.substitute(formula.effects, axis, pool.add(pool.multiply(pair[0], inner), pair[1]));
  llvm::erase(pair, pool.integer(0));
  formula.axes.insert(formula.axes.erase(llvm::find(formula.axes, axis)), pair.begin(), pair.end());
  return isExact;
}

} // namespace

Term splitAxes(Pool &pool, Formula &formula) {
  Term condition = pool.boolean(true);
  // A division that does not simplify away would otherwise be split for ever.
  for (int round = 0; round < 4; ++round)
    for (Term term : formula.terms())
      if (Term isExact = term->is<arith::FloorDivSIOp>() ? split(pool, formula, term) : nullptr) {
        condition = pool.both(condition, isExact);
        break;
      }
  return condition;
}

} // namespace tilec::fusion
