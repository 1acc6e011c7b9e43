//===- Print.h - Formulas as text, and their invariants -------------------===//
#pragma once

#include "fusion/terms/Formula.h"

namespace tilec::fusion {

/// The axes on one line, and then a line for each effect and for each term that is used twice:
///
///     for m < M, n < N:
///       %0 = x[m, n]
///       result[m, n] = subf(%0, maximumf(n: %0))
std::string print(const Pool &pool, const Formula &formula);

/// Throws an `Error` that names the first invariant of `Term.h` that `formula` breaks.
void verify(const Pool &pool, const Formula &formula);

} // namespace tilec::fusion
