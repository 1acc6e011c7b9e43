//===- Factors.h - Takes factors out of a sum -----------------------------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

/// A term that equals `rest * times / over`. Either of the last two may be null.
struct Factored {
  Term rest, times = nullptr, over = nullptr;
};

/// Looks through the products, quotients, masks and permitted casts in the terms of `sum`, and lets
/// `leaf` factor each other thing that it meets, under the masks around it. What `leaf` takes out
/// must not vary along the sum's axis; a null `rest` is 1. `sum` is rebuilt by `finish`.
using Leaf = llvm::function_ref<Factored(Term term, Term mask)>;
Term takeFactors(Pool &pool, Term sum, Leaf leaf, llvm::function_ref<Term(Term)> finish = {});

/// Of `exp((source - shift - later) * rate)`, where `shift` is made from a maximum along an axis,
/// and `rate` is not negative. `later` may be null; added to a huge `shift`, it would be lost.
struct Shifted {
  Term source, shift, later = nullptr, rate = nullptr;
};
std::optional<Shifted> matchShifted(Pool &pool, Term term, Term axis);
/// Whether the terms of `sum` hold such an exponential.
bool isShiftedSum(Pool &pool, Term sum);
/// Whether a sum that has a running maximum may have overflowed in terms whose final weight is
/// zero, such as those that a mask of the lowest float hides. A sum of the weights alone cannot.
bool sumMayOverflow(Term sum);
/// Such an exponential, at the rate of `runningMax`.
Term weightOf(Pool &pool, Term source, Term shift, Term runningMax);

} // namespace tilec::fusion
