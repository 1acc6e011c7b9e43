//===- Rewrites.h - The passes on a formula, in the order of use ----------===//
//
// Each one's file opens with what it rewrites and what it leaves alone.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/schedule/Schedule.h"

namespace tilec::fusion {

void leadWithProducts(Pool &pool, Formula &formula);
void hoistFactors(Pool &pool, Formula &formula, const Schedule &schedule);
void makeOnline(Pool &pool, Formula &formula, const Schedule &schedule);

/// Takes the first pass along `axes` out of `formula`, and gives a formula that makes it in `parts`
/// splits. `formula` is left to combine them. `schedule` gains the new axes' tiles.
Formula splitReductions(Pool &pool, Formula &formula, Schedule &schedule, llvm::ArrayRef<Term> axes,
                        Term parts);

/// As that, along a ragged `axis`, but a round has splits in proportion to its length, of which all
/// have about `spare` more than there are rounds. Gives the kernels that run before `formula`.
std::vector<Formula> splitByLength(Pool &pool, Formula &formula, Schedule &schedule, Term axis,
                                   Term spare);

/// The tiled axes of `index`, outermost first, if they are several and are the digits of one
/// window.
Terms digitsOf(Pool &pool, Term index, const Schedule &schedule);
void formViews(Pool &pool, Formula &formula, const Schedule &schedule);
/// A formula that finds the blocks in which a loop has work, for `schedule` to skip the others.
std::optional<Formula> surveyMask(Pool &pool, const Formula &formula, Schedule &schedule);
/// The one length that the ragged loops of `formula` stop at, if that has one axis; or null.
Term lengthOf(const Formula &formula);
/// A formula that ranks the rounds by length. `formula` is left to take them in that order.
std::optional<Formula> sortRounds(Pool &pool, Formula &formula);

/// `term`, or beyond the end of `axis` what leaves a reduction of this kind unchanged.
Term padded(Pool &pool, Term term, Term axis, mlir::arith::AtomicRMWKind kind);
void padEdges(Pool &pool, Formula &formula, const Schedule &schedule);

LoopBounds boundLoops(Pool &pool, Formula &formula, const Schedule &schedule);
/// Those of `axis` in the one loop along `axes` that makes the pass of `reduction`; or null.
const Bounds *boundsIn(const LoopBounds &all, llvm::ArrayRef<Term> axes, Term axis, Term reduction);

} // namespace tilec::fusion
