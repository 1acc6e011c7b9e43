//===- Numbering.h - The pieces of all rounds, in one sequence ------------===//
//
// Each round has as many *pieces* as the data says. One small kernel finds where each
// round's pieces end, and another each piece's round, and its place there:
//
//   counts 2, 0, 3  =>  ends 2, 2, 5  =>  rounds 0, 0, 2, 2, 2 and places 0, 1, 0, 1, 2
//
// A piece that is left over has the round after the last.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Formula.h"

namespace tilec::fusion {

class Numbering {
public:
  /// `count` varies along `round`, of which there is more than one, and sums to at most `most`.
  Numbering(Pool &pool, Term round, Term count, Term most);

  /// Has the second kernel store `value`, which is made of `owner` and `place`, and reads that.
  Term passOn(Term value);
  /// The two kernels.
  std::vector<Formula> formulas() const { return {first, Formula(stores)}; }
  /// The first piece of a round, which may be the one after the last.
  Term startOf(Term round) const;

  Term piece;        ///< An axis of rounds, for the kernel that takes the pieces.
  Term owner, place; ///< Only for `passOn`.

private:
  Pool &pool;
  Term slot;
  int ends;
  Formula first;
  Terms stores;
};

} // namespace tilec::fusion
