//===- Number.h - Literals and compile-time numbers -----------------------===//
//
// A number has a kind but no type: it takes the type of what it is combined
// with. Integers are exact, so `(1 << 64) - 1` is a fine `u64`.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/syntax/Ast.h"
#include "manifest/Expr.h"

#include "llvm/ADT/APInt.h"

namespace tilec::frontend {

using DType = manifest::ElementType;
using manifest::Op;
using Wide = __int128;

struct Number {
  std::variant<bool, Wide, double> value;

  static Number of(int64_t integer) { return {Wide{integer}}; }
  /// The value of an `Integer`, `Float` or `Boolean`.
  static Number parse(const Expr &literal);

  bool isBool() const { return std::holds_alternative<bool>(value); }
  bool isFloat() const { return std::holds_alternative<double>(value); }
  /// `bool`, `int` or `f32`: its type where nothing else gives it one.
  DType defaultType() const;

  Wide integer() const;     ///< Not for a float.
  llvm::APInt bits() const; ///< `integer()`, in 128 bits.
  double real() const;
  std::string spell() const;
};

bool isComparison(Op op);

/// A unary operation ignores `b`. Bitwise operations and shifts are not for floats.
Number fold(Op op, const Number &a, const Number &b, Place place);

} // namespace tilec::frontend
