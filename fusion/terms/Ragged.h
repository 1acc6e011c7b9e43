//===- Ragged.h - The axes of a `parallel` loop ---------------------------===//
//
// A loop's rounds are an axis, and a ragged axis has its bound for an extent. Whatever
// reduces or writes along it is masked by `axis < length`, so that is all that it takes
// to be right. To be fast, passes need to know such axes, so their extents are marked:
// each is a `min` that equals the bound, and has an attribute.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

Term roundsExtent(Pool &pool, Term count);
/// `sharers` is how many rounds are likely to share the bound out. `place` tells a loop's extents
/// apart.
Term raggedExtent(Pool &pool, Term bound, Term sharers, int place, llvm::StringRef name,
                  bool isApart);
/// At least 1, and ragged if `extent` is.
Term neverEmpty(Pool &pool, Term extent);

bool isRound(Term axis);
bool isRagged(Term axis);
/// Whether `axis` is ragged, and its lengths add up to no more than its bound.
bool isApart(Term axis);
/// Whether `axis` is ragged, or is a part of one that is.
bool isPartOfRagged(Term axis);
/// These two take an extent, and give null or nothing unless it is marked.
Term sharersOf(Term extent);
std::optional<llvm::StringRef> raggedNameOf(Term extent);
/// Whether any of `writes` is to a tensor with a ragged axis.
bool holdsRagged(const Pool &pool, llvm::ArrayRef<Term> writes);

/// Whether `test` compares a place along a ragged axis with a length.
bool isLengthTest(Term test);
/// The `length` of a test `axis < length` that `mask` needs, if that is data; or null.
Term lengthIn(Term mask, Term axis);
/// The same, if all those of `effects` that vary along `axis` are writes with that test.
Term lengthIn(llvm::ArrayRef<Term> effects, Term axis);

} // namespace tilec::fusion
