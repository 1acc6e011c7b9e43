//===- Rebind.h - Gives a term other axes ---------------------------------===//
//
// Axes are named by rule: a reduction takes the first axis of its extent that
// it does not otherwise vary along. So whichever way a formula was put together,
// equal work is one term, and a row's maximum runs along the row's own axis.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Pool.h"

namespace tilec::fusion {

/// `axis` becomes `outer * inner's extent + inner`.
struct Division {
  Term axis, outerExtent, innerExtent;
};

/// `term` with `indices` for `axes`, and its reductions named by the rule. Those along the axis of
/// a `division` become two. It is null if a scan is left without an axis of its own.
Term rebind(Pool &pool, Term term, llvm::ArrayRef<Term> axes, llvm::ArrayRef<Term> indices,
            const Division *division = nullptr);

} // namespace tilec::fusion
