//===- ShareMasks.cpp - Reads a ragged operand once, with its mask --------===//
//
// A product that sums along a ragged axis needs zeros past its length. No other use of those
// elements minds what they are, so all take the same tile, or the start of a wider one:
//
//   product(l, p[l], l < n ? q[l] : 0), where p[l] uses q[l]  =>  p[l] uses l < n ? q[l] : 0
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/schedule/Reach.h"
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {

void shareMasks(Pool &pool, Formula &formula) {
  DenseMap<Term, Term> masked;
  for (Term term : formula.terms())
    if (term->kind == Kind::Product)
      for (Term factor : term->factors())
        if (factor->is<arith::SelectOp>() && loadedBy(factor) && isLengthTest((*factor)[0]) &&
            (*factor)[0]->varies(term->axis()) && factor->free.size() == (*factor)[1]->free.size())
          masked[factor] = masked[(*factor)[1]] = factor;
  for (Term term : formula.terms())
    for (auto [read, factor] : DenseMap(masked))
      if (startsRowsOf(read, term))
        masked[term] = pool.select((*factor)[0], term, (*factor)[2]);
  if (!masked.empty())
    formula.effects =
        pool.rewrite(formula.effects, {}, [&](Term term) { return masked.lookup(term); });
}

} // namespace tilec::fusion
