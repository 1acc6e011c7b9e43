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
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"

#include "mlir/Dialect/Math/IR/Math.h"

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

/// Whether `term` is `exp(x - max(x))` for an `x` that is padded with -inf. Its padding is then 0,
/// or NaN only where all the rest is too.
bool isBelowItsMaximum(Term term, Term axis) {
  auto narrowed = [](Term each) { return each->is<arith::ExtFOp>() ? (*each)[0] : each; };
  if (!term->is<math::ExpOp>() || !(*term)[0]->is<arith::SubFOp>())
    return false;
  Term shift = (*(*term)[0])[1];
  if (shift->is<arith::SelectOp>() && (*shift)[1]->real() == 0.0)
    shift = (*shift)[2];
  shift = narrowed(shift);
  return shift->kind == Kind::Reduce && shift->axis() == axis &&
         shift->reduction() == arith::AtomicRMWKind::maximumf &&
         narrowed((*shift)[1]) == narrowed((*(*term)[0])[0]);
}

/// The `x - r` of a factor `exp(x - r)`, if `r` is 0 beyond `axis`; or null.
Term exponentOf(const Pool &pool, Term factor, Term axis) {
  factor = factor->is<arith::TruncFOp>() ? (*factor)[0] : factor;
  Term exponent = factor->is<math::ExpOp, math::Exp2Op>() ? (*factor)[0] : nullptr;
  return exponent && exponent->is<arith::SubFOp>() && (*exponent)[1]->kind == Kind::Read &&
                 endsWith(pool, (*exponent)[1], axis)
             ? exponent
             : nullptr;
}

} // namespace

Term padded(Pool &pool, Term term, Term axis, arith::AtomicRMWKind kind) {
  Term inside = insideOf(pool, axis), identity = pool.identity(kind, term->type);
  auto beyond = [&](Term each) -> Term {
    if (each->kind == Kind::Read && endsWith(pool, each, axis))
      return pool.zero(each->type);
    Term length = isRagged(axis) ? lengthIn(each, axis) : nullptr;
    return each == inside || (length && isAtMost(pool, length, axis->extent()))
               ? pool.boolean(false)
               : nullptr;
  };
  if (Assumption(pool, beyond).isIdentity(term, kind) ||
      (kind == arith::AtomicRMWKind::addf && isBelowItsMaximum(term, axis)))
    return term;
  // Narrow floats share their registers, so they are masked before they are packed.
  if (term->is<arith::TruncFOp>() && kind == arith::AtomicRMWKind::addf)
    return pool.rebuild(term, padded(pool, (*term)[0], axis, kind));
  // A branch round this would have to carry a tile of predicates, of which a thread has only a few.
  if (term->type.isInteger(1) && identity->integer() == 0)
    return pool.both(term, inside);
  // One mask made of indices alone can be skipped for a whole block.
  if (term->is<arith::SelectOp>() && (*term)[2] == identity && !(*term)[0]->reads)
    return pool.select(pool.both((*term)[0], inside), (*term)[1], identity);
  return pool.select(inside, term, identity);
}

void padEdges(Pool &pool, Formula &formula, const Schedule &schedule) {
  // A row that stays in registers is masked for all of its users, so that it is held only once.
  DenseMap<Term, Term> reducers;
  Nests nests(formula);
  // A share is padded as the products of its loop are, so that they all take one tile.
  DenseMap<Term, Terms> hosts;
  for (Term effect : formula.effects)
    if (const Nest *host = schedule.hostOf(effect, formula, nests))
      hosts[effect->value()] = host->axes;
  for (Term term : formula.terms())
    if (term->kind == Kind::Reduce && schedule.isWhole(term->axis()) &&
        nests.of(term).core == term && schedule.isPartial(term->axis()) && (*term)[1]->reads &&
        (*term)[1]->varies(term->axis()))
      reducers.try_emplace((*term)[1], term);
  // Scores take this mask with any other, before their exponential.
  DenseMap<Term, Term> exponents;
  for (Term term : formula.terms())
    if (term->kind == Kind::Product && schedule.isPartial(term->axis()))
      for (Term factor : term->factors())
        if (Term exponent = exponentOf(pool, factor, term->axis()))
          exponents[exponent] = term->axis();
  formula.effects = pool.rewrite(formula.effects, [&](Term old, Term term) {
    Terms operands = term->operands;
    if (term->is<arith::SubFOp>() && operands[1]->kind == Kind::RunningMax) {
      operands[0] =
          (*operands[1])[1]; // An exponential sees the scores as their running maximum does.
    } else if (Term axis = exponents.lookup(old); axis && term->is<arith::SubFOp>()) {
      operands[0] = padded(pool, operands[0], axis, arith::AtomicRMWKind::maximumf);
    } else if (term->kind == Kind::Write) {
      for (Term axis : term->free)
        if (Term length = isRagged(axis) ? lengthIn(term->mask(), axis) : nullptr;
            schedule.isPartial(axis) && !endsWith(pool, term, axis) &&
            !(length && isAtMost(pool, length, axis->extent())) &&
            !(term->accumulates() && isRagged(axis))) // It adds zeros past the length.
          operands[1] = pool.both(operands[1], insideOf(pool, axis));
    } else if (term->kind == Kind::Debug) {
      for (Term axis : term->free)
        if (schedule.isPartial(axis))
          operands[0] = pool.select(insideOf(pool, axis), operands[0], pool.boolean(true));
    } else if (term->kind == Kind::RunningMax && schedule.isPartial(term->axis())) {
      operands[1] = padded(pool, operands[1], term->axis(), arith::AtomicRMWKind::maximumf);
    } else if (term->binds() && nests.of(old).core == old) {
      for (Term axis : nests.of(old).axes)
        if (schedule.isPartial(axis))
          for (Term &factor : MutableArrayRef(operands).slice(1, term->factors().size()))
            factor = padded(pool, factor, axis, term->reduction());
      for (Term axis : hosts.lookup(old))
        for (Term &factor : llvm::drop_begin(operands))
          if (schedule.isPartial(axis) && factor->varies(axis))
            factor = padded(pool, factor, axis, term->reduction());
    }
    term = pool.rebuild(term, operands);
    Term reducer = reducers.lookup(old);
    return reducer ? padded(pool, term, reducer->axis(), reducer->reduction()) : term;
  });
}

} // namespace tilec::fusion
