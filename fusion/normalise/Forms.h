//===- Forms.h - Other ways to write a formula ----------------------------===//
//
// None of these is always better, so each is offered to the search beside the
// formula that it came from. Each one's file opens with what it rewrites.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/schedule/Measure.h"
#include "fusion/terms/Formula.h"
#include "target/Target.h"

namespace tilec::fusion {

struct Form {
  Formula formula;
  Term condition; ///< Known at launch. Only where it holds is the form right.
  std::vector<Formula> before = {}, after = {}; ///< Each of these is a kernel of its own.
};

/// The first has no condition, and is one kernel.
std::vector<Form> formsOf(Pool &pool, const Formula &formula, Measure &measure,
                          const sm::Target &target);

Formula rollSums(Pool &pool, const Formula &formula, bool onlyProducts);

/// Splits only the axes that no reduction runs along, unless `all`.
Form splitAxes(Pool &pool, const Formula &formula, bool all);
/// Splits `axis`, which nothing reduces, even though `inner` may leave a remainder.
std::optional<Formula> splitUnevenly(Pool &pool, const Formula &formula, Term axis, int64_t inner);

Formula dropBounds(Pool &pool, const Formula &formula);
Formula gatherTaps(Pool &pool, Formula formula);

Formula sumsAsProducts(Pool &pool, const Formula &formula);
Formula productsAsSums(Pool &pool, const Formula &formula, Measure &measure);

Formula expandSums(Pool &pool, const Formula &formula, Measure &measure);
Formula separateDepths(Pool &pool, const Formula &formula, Measure &measure);
Formula setAbreast(Pool &pool, const Formula &formula);
Formula checkPages(Pool &pool, const Formula &formula);
Formula mergeAxes(Pool &pool, const Formula &formula, Measure &measure);

/// `start + axis`, if that is inside the ragged axis's bound, and is all that tells the rounds'
/// elements of `write` apart; or null.
Term slicePlaceOf(Pool &pool, Term write, Term axis);
std::optional<Form> packRounds(Pool &pool, const Form &form, Measure &measure);
/// A form for each write whose sum could be added up in the loop of the others' sums.
std::vector<Form> sumCrosswise(Pool &pool, const Form &form);
/// A form for each set of operands that might be worth copying.
std::vector<Form> packOperands(Pool &pool, const Form &form, Measure &measure);

/// This one is never worse, so every form takes it.
void shareMasks(Pool &pool, Formula &formula);

/// `formula` with other effects, whose reductions are named anew.
Formula withEffects(Pool &pool, const Formula &formula, Terms effects);

/// Those that a new axis must differ from: the bound ones too.
Terms takenAxes(const Formula &formula);

} // namespace tilec::fusion
