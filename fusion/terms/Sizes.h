//===- Sizes.h - Between terms and what the launcher computes -------------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

manifest::ElementType elementTypeOf(mlir::Type type);
/// The type of a tensor's elements in memory.
mlir::Type storedTypeOf(mlir::Builder &builder, manifest::ElementType type);

/// The `i64` term of an integer expression.
Term termOf(Pool &pool, const manifest::Expr &expr);
/// The number of a view in `pool`.
int viewOf(Pool &pool, const manifest::View &view);

/// Whether the launcher can compute this integer, as it can every extent.
bool isKnownAtLaunch(Term term);
/// Throws an `Error` for a term with an op that the launcher lacks.
manifest::Expr exprOf(const Pool &pool, Term term);
manifest::View manifestOf(const Pool &pool, const View &view);

/// An integer that is known at launch, much as the source would spell it.
std::string spell(const Pool &pool, Term term);
/// An argument's name, or a temporary's number.
std::string spellTensor(const Pool &pool, int tensor);

} // namespace tilec::fusion
