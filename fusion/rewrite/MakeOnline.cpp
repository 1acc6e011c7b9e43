//===- MakeOnline.cpp - Sums exponentials before their maximum is known ---===//
//
// A sum of exponentials that are shifted by a maximum along its own axis uses a
// *running maximum* instead, and is corrected once at the end:
//
//   sum(l, a[l] * exp(x[l] - m))  =>  sum(l, a[l] * exp(x[l] - running)) * exp(final - m)
//
// Whenever the running maximum moves, the loop rescales the partial sum, and a
// factor of zero clears it, since masked terms may have overflowed. The shift `m`
// is still computed as it was written, so -inf and NaN give what they always did.
//
// Skips:    an axis that one tile holds; a shift with no maximum in it; a second
//           exponential in the same term; something along the axis that is added
//           after the shift.
// Numerics: a term is rounded at up to 256 times its final size.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Whether `shift` is made from the maximum of `source`, so that the final maximum has weight.
bool isMaximumOf(Term source, Term shift) {
  auto narrowed = [](Term each) { return each->is<arith::ExtFOp>() ? (*each)[0] : each; };
  return llvm::any_of(termsIn(shift, [](Term term) { return !term->binds(); }), [&](Term term) {
    return term->kind == Kind::Reduce && narrowed((*term)[1]) == narrowed(source);
  });
}

Term rewriteSum(Pool &pool, Term sum) {
  Term axis = sum->axis(), runningMax = nullptr, correction = nullptr;
  bool isOwnShift = false;
  auto leaf = [&](Term term, Term mask) -> Factored {
    std::optional<Shifted> parts = matchShifted(pool, term, axis);
    if (runningMax || !parts || term->type != sum->type || mask->passes(axis))
      return {term};
    // A masked score must not raise the running maximum, unless it raises the shift too.
    Term source = isMaximumOf(parts->source, parts->shift)
                      ? parts->source
                      : pool.select(mask, parts->source,
                                    pool.identity(arith::AtomicRMWKind::maximumf, term->type));
    runningMax = pool.intern({Kind::RunningMax, term->type, {axis, source, parts->rate}});
    Term last = pool.intern({Kind::FinalMax, term->type, {axis, runningMax}});
    isOwnShift = !parts->later && isMaximumOf(source, parts->shift);
    correction = parts->later ? weightOf(pool, pool.map<arith::SubFOp>({last, parts->shift}),
                                         parts->later, runningMax)
                              : weightOf(pool, last, parts->shift, runningMax);
    return {weightOf(pool, source, runningMax, runningMax), correction};
  };
  return takeFactors(pool, sum, leaf, [&](Term plain) {
    Terms operands = plain->operands;
    operands.push_back(runningMax);
    Term online = pool.rebuild(plain, operands);
    return isOwnShift || !sumMayOverflow(online) ? online : pool.unlessZero(correction, online);
  });
}

} // namespace

void makeOnline(Pool &pool, Formula &formula, const Schedule &schedule) {
  formula.effects = pool.rewrite(formula.effects, [&](Term, Term sum) {
    // The correction and a row's divisor make one factor.
    if (Term top = sum->is<arith::DivFOp>() ? (*sum)[0] : nullptr;
        top && top->is<arith::MulFOp>() && (*top)[0]->kind == Kind::Product &&
        (*top)[0]->runningMax() && (*sum)[1]->free.size() < top->free.size())
      return pool.rebuild(top, {(*top)[0], pool.rebuild(sum, {(*top)[1], (*sum)[1]})});
    if (!sum->isSum() || !isa<FloatType>(sum->type) || sum->runningMax() ||
        schedule.isWhole(sum->axis()))
      return sum;
    Term online = rewriteSum(pool, sum);
    // A sum that waits for another pass anyway has its maximum by then.
    if (llvm::any_of(termsIn(online, [](Term term) { return !term->binds(); }), [&](Term term) {
          return term->binds() && term->runningMax() && term->axis() == sum->axis() &&
                 term->passes(sum->axis()) > 1;
        }))
      return sum;
    if (online != sum && sum->axis()->number >= 0) // Splits have no extent in the source.
      formula.notes.insert("a maximum and its sums of exponentials share one online loop over " +
                           spell(pool, sum->axis()->extent()));
    return online;
  });
}

} // namespace tilec::fusion
