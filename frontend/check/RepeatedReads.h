//===- RepeatedReads.h - Equal reads in a slice's bounds are one ----------===//
//
// `x[p[0]:p[0] + 4]` is four long only if both reads of `p[0]` are one value.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// `value`, or the earlier read in the same slice's bounds that must be equal to it.
Value reuseRead(Context &context, const Value &value);

} // namespace tilec::frontend
