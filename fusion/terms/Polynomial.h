//===- Polynomial.h - The normal form of indices and extents --------------===//
//
// Every `i64` term is a polynomial of *atoms*: terms that are no sum or product.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Pool.h"

#include <map>

namespace tilec::fusion {

class Polynomial {
public:
  explicit Polynomial(int64_t constant = 0);
  explicit Polynomial(Term term);
  Term build(Pool &pool) const;

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator-() const { return *this * Polynomial(-1); }
  Polynomial operator-(const Polynomial &other) const { return *this + -other; }

  /// The quotient and what is left. Only a divisor of one monomial ever goes into anything.
  std::pair<Polynomial, Polynomial> divide(const Polynomial &divisor) const;
  Terms atoms() const;
  bool isZero() const { return monomials.empty(); }
  /// Whether it is short enough to be worth multiplying out.
  bool isSmall() const;

  /// Whether it is provably at least 0, wherever its axes are in range.
  bool isNonNegative(const Pool &pool) const;

private:
  friend class Prover;
  struct Order {
    bool operator()(const Terms &a, const Terms &b) const;
  };
  std::map<Terms, int64_t, Order> monomials;
};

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
