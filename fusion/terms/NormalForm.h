//===- NormalForm.h - The normal form of indices and extents --------------===//
//
// Every `i64` term is a polynomial of *atoms*: terms that are no sum or product.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Pool.h"
#include "support/Polynomial.h"

namespace tilec::fusion {

struct TermOrder {
  bool operator()(Term a, Term b) const { return a->id < b->id; }
  bool operator()(const Terms &a, const Terms &b) const;
};
using Expanded = Polynomial<Terms, TermOrder>;

Expanded expand(Term term);
Term collect(Pool &pool, const Expanded &polynomial);

/// Whether it is provable that `a <= b`, and that `0 <= index < extent`.
bool isAtMost(const Pool &pool, Term a, Term b);
bool isInRange(const Pool &pool, Term index, Term extent);

/// `start + axis * step + ...`, where no axis is in a step.
struct Affine {
  Term start;
  llvm::SmallVector<std::pair<Term, Term>> steps;
};
/// Takes out of `index` each axis that is a factor of some monomials, and that `wanted` accepts.
/// `start` holds the rest, in which those axes may still be hidden.
Affine affineOf(Pool &pool, Term index, llvm::function_ref<bool(Term)> wanted = {});

} // namespace tilec::fusion
