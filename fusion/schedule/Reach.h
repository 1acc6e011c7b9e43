//===- Reach.h - How an access moves through memory -----------------------===//
#pragma once

#include "dialects/sm/TensorCores.h"
#include "fusion/schedule/Measure.h"

namespace tilec::fusion {

struct Move {
  Term axis;
  double step; ///< In elements; a guess, unless it is affine.
  bool isAffine = true;
  bool isWindow = true;  ///< Whether its tile is one side of a rectangle of some view.
  int index = 0;         ///< The first of the access's indices that it moves.
  bool isAligned = true; ///< Whether each step is whole vectors.
  int64_t page = 0;      ///< If it is no window, it may still be one in runs of this length.
};

/// Of a read or a write, at one sample.
struct Reach {
  Reach(Pool &pool, Term access, Measure &measure);

  const Move *find(Term axis) const;
  /// Whether vectors along `inside` start on 16 bytes, wherever the other axes stand.
  bool isAlignedBeside(llvm::ArrayRef<Term> inside) const;
  /// Whether two axes share an index, other than as the digits of a number do.
  bool overlaps() const { return sharesIndex; }

  Term access;
  llvm::SmallVector<Move> moves; ///< Shortest first.
  Terms run;                     ///< The axes along which its elements adjoin, fastest first.
  double footprint = 0;          ///< The bytes of all the sectors that it ever touches.
  double span = 0;               ///< The bytes of its whole view.
  bool isTemporary;

private:
  void findRun(Measure &measure);

  bool startsAligned = true, sharesIndex = false;
};

/// The read that `operand` is, perhaps under a mask that gives zeros; or null.
Term loadedBy(Term operand);

inline bool takesTensorCores(Term product) {
  return sm::takesTensorCores((*product)[1]->type, product->type, bool(product->attribute));
}

/// Whether `read` takes the first columns of the rows that `wider` does, as values of keys.
bool startsRowsOf(Term read, Term wider);

} // namespace tilec::fusion
