//===- Symbol.h - A scalar as a formula -----------------------------------===//
//
// Beside its IR, a scalar remembers how it was computed. `cdiv(M, 128)` in a
// grid needs that to reach the launcher, and `x[p:p + 4]` needs it to find that
// `(p + 4) - p` is 4. A formula's leaves are constants, dimensions, arguments,
// and unknowns: values that only the device has.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Number.h"

#include "llvm/ADT/ArrayRef.h"

namespace tilec::frontend {

class Symbol {
public:
  /// No formula; the scalar then stands for itself, as an unknown.
  Symbol() = default;
  explicit Symbol(manifest::Expr whole);
  static Symbol of(int64_t integer) { return Symbol(manifest::Expr::constant(integer)); }
  static Symbol unknown(int id);
  /// `op` computed in `type`. Gives no formula rather than a huge one.
  static Symbol apply(Op op, DType type, llvm::ArrayRef<Symbol> operands);

  explicit operator bool() const { return formula != nullptr; }
  const manifest::Expr &expr() const { return *formula; }

  bool knownAtLaunch() const;
  bool usesFloats() const;
  /// How many operations and leaves it has.
  int length() const;
  /// The integer that is the whole formula, if one is.
  std::optional<int64_t> constant() const;
  /// `*this - other`, if that is constant as a polynomial in which other operations are opaque.
  std::optional<int64_t> distanceFrom(const Symbol &other) const;

  /// The same integer, written as that polynomial.
  Symbol simplified() const;
  /// `cdiv` by a positive number, which stays a polynomial where it can: `2 * N - 1` gives `N`.
  Symbol dividedUp(int64_t divisor) const;
  /// The quotient as a polynomial, if it is one: `M * N + M` over `M` gives `N + 1`.
  Symbol dividedExactly(const Symbol &divisor) const;
  /// `max(0, *this)`, which is how an extent counts.
  Symbol clamped() const;
  /// Undoes `clamped`.
  Symbol unclamped() const;
  /// Undoes `clamped` in every part of the formula.
  Symbol formal() const;

private:
  std::shared_ptr<const manifest::Expr> formula;
  int nodes = 1;
};

// Arithmetic in `int`, simplified.
Symbol operator+(const Symbol &a, const Symbol &b);
Symbol operator-(const Symbol &a, const Symbol &b);
Symbol operator*(const Symbol &a, const Symbol &b);

} // namespace tilec::frontend
