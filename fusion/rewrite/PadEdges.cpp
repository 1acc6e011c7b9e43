//===- PadEdges.cpp - Masks what a tile holds beyond the end of an axis ---===//
//
//   max(l, x[l])  =>  max(l, where(l < L, x[l], -inf))
//
// Skips: an axis that its tiles divide; a term that is already the reduction's
//        identity there, as a read is 0 beyond its view; a write that its view
//        already bounds.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Assume.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Polynomial.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

bool endsWith(const Pool &pool, Term access, Term axis) {
  return llvm::any_of(llvm::zip(access->indices(), pool.view(access->number).axes), [&](auto each) {
    Term extent = std::get<1>(each).extent, end = axis->extent();
    return std::get<0>(each) == axis &&
           (isAtMost(pool, extent, end) || (extent->is<arith::MinSIOp>() && (*extent)[0] == end));
  });
}

Term insideOf(Pool &pool, Term axis) {
  return pool.intern({Kind::Inside, pool.builder.getI1Type(), {axis}});
}

Term pad(Pool &pool, Term term, Term axis, arith::AtomicRMWKind kind) {
  Term inside = insideOf(pool, axis), identity = pool.identity(kind, term->type);
  auto beyond = [&](Term each) -> Term {
    if (each->kind == Kind::Read && endsWith(pool, each, axis))
      return pool.zero(each->type);
    return each == inside ? pool.boolean(false) : nullptr;
  };
  if (Assumption(pool, beyond, /*dropsTerms=*/false).isIdentity(term, kind))
    return term;
  // One mask made of indices alone can be skipped for a whole block.
  if (term->is<arith::SelectOp>() && (*term)[2] == identity && !(*term)[0]->reads)
    return pool.select(pool.both((*term)[0], inside), (*term)[1], identity);
  return pool.select(inside, term, identity);
}

} // namespace

void padEdges(Pool &pool, Formula &formula, const Schedule &schedule) {
  // A row that stays in registers is masked for all of its users, so that it is held only once.
  DenseMap<Term, Term> reducers;
  for (Term term : formula.terms())
    if (term->kind == Kind::Reduce && schedule.isWhole(term->axis()) &&
        schedule.isRagged(term->axis()) && (*term)[1]->kind == Kind::Map &&
        (*term)[1]->varies(term->axis()))
      reducers.try_emplace((*term)[1], term);
  formula.effects = pool.rewrite(formula.effects, [&](Term old, Term term) {
    if (Term reducer = reducers.lookup(old))
      return pad(pool, term, reducer->axis(), reducer->reduction());
    Terms operands = term->operands;
    if (term->is<arith::SubFOp>() && operands[1]->kind == Kind::Peak) {
      operands[0] = (*operands[1])[1]; // An exponential sees the scores as their peak does.
    } else if (term->kind == Kind::Write) {
      for (Term axis : term->free)
        if (schedule.isRagged(axis) && !endsWith(pool, term, axis))
          operands[1] = pool.both(operands[1], insideOf(pool, axis));
    } else if (term->kind == Kind::Peak && schedule.isRagged(term->axis())) {
      operands[1] = pad(pool, operands[1], term->axis(), arith::AtomicRMWKind::maximumf);
    } else if (term->binds() && schedule.isRagged(term->axis())) {
      for (Term &factor : MutableArrayRef(operands).slice(1, term->factors().size()))
        factor = pad(pool, factor, term->axis(), term->reduction());
    }
    return pool.rebuild(term, operands);
  });
}

} // namespace tilec::fusion
