//===- CheckPages.cpp - Checks each page once, not each place in it -------===//
//
//   all(s < length: f(s // 16))  =>  all(16 * p < length: f(p))
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {

static Term byPages(Pool &pool, Term all, ArrayRef<Term> taken) {
  if (all->kind != Kind::Reduce || all->reduction() != arith::AtomicRMWKind::andi ||
      !isRagged(all->axis()))
    return all;
  Term axis = all->axis(), body = (*all)[1];
  if (!body->is<arith::SelectOp>() || !(*body)[0]->is<arith::CmpIOp>() ||
      !lengthIn((*body)[0], axis) || (*body)[2]->integer() != 1)
    return all;
  for (Term each : termsIn((*body)[1])) {
    if (!each->is<arith::FloorDivSIOp>() || (*each)[0] != axis || (*each)[1]->integer() < 2)
      continue;
    Term size = (*each)[1], page = pool.axis(pool.ceilDiv((*axis->extent())[0], size), taken);
    Term first = pool.multiply(page, size), within = pool.freshAxis(size);
    if (!pool.substitute((*body)[1], axis, pool.add(first, within))[0]->varies(within))
      return pool.reduce(all->reduction(), page, pool.substitute(body, axis, first)[0]);
  }
  return all;
}

Formula checkPages(Pool &pool, const Formula &formula) {
  if (llvm::none_of(formula.effects, [](Term effect) { return effect->kind == Kind::Debug; }))
    return formula;
  Terms taken = takenAxes(formula);
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term, Term term) {
    return byPages(pool, term, taken);
  }));
}

} // namespace tilec::fusion
