//===- Rewrites.h - The passes on a formula, in the order of use ----------===//
//
// Each one's file opens with what it rewrites and what it leaves alone.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/Formula.h"

namespace tilec::fusion {

/// Gives the condition, known at launch, under which the new formula does what the old one did.
Term splitAxes(Pool &pool, Formula &formula);

void hoistFactors(Pool &pool, Formula &formula, const Schedule &schedule);
void makeOnline(Pool &pool, Formula &formula, const Schedule &schedule);

/// Whether a product's operand is a read whose rows are gathered, or likely not to be aligned.
Term needsCopy(Pool &pool, const Schedule &schedule, Term operand);
/// Adds the formulas that must run first to `copies`, and gives the condition under which they pay.
Term alignOperands(Pool &pool, Formula &formula, const Schedule &schedule,
                   std::vector<Formula> &copies);

/// Takes the first pass along `axis` out of `formula`, and gives a formula that makes it in `parts`
/// splits. `formula` is left to combine them. `schedule` gains the new axis's tile.
Formula splitReductions(Pool &pool, Formula &formula, Schedule &schedule, Term axis, Term parts);

void formViews(Pool &pool, Formula &formula);
void padEdges(Pool &pool, Formula &formula, const Schedule &schedule);

/// Outside this range of its axis, a pass adds nothing.
struct Bounds {
  Term low, high;
  Term growsWith = nullptr; ///< A tiled axis whose later tiles have a larger `high`.
};
/// By axis, and by how many passes along it come before.
using LoopBounds = llvm::DenseMap<std::pair<Term, int>, Bounds>;
LoopBounds boundLoops(Pool &pool, Formula &formula, const Schedule &schedule);

} // namespace tilec::fusion
