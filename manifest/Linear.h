//===- Linear.h - Extents that bind a dimension ---------------------------===//
#pragma once

#include "manifest/Expr.h"

#include <optional>

namespace tilec::manifest {

/// `scale * leaf + offset`, as `2 * N - 1` is. The scale is positive, so an axis of such an extent
/// tells what the leaf is.
struct Linear {
  Op leaf; ///< `Dimension` or `Argument`.
  int index;
  std::int64_t scale, offset;
};

/// `expr` in that form, if it only adds, subtracts and multiplies one leaf and constants.
std::optional<Linear> asLinear(const Expr &expr);

} // namespace tilec::manifest
