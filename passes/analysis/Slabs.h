//===- Slabs.h - How a tile divides into what one warp sends --------------===//
#pragma once

#include "dialects/sm/Layout.h"

namespace tilec {

/// A *slab* is 16 rows along `rows`, by up to `width` elements along the tile's last axis. It has
/// one place on any other axis.
struct Slabs {
  int rows;
  int64_t width;

  /// Nothing unless warps hold a tile as they do an accumulator, each side of which may be several
  /// axes, with no copies and no padding.
  static std::optional<Slabs> of(const sm::Layout &layout, llvm::ArrayRef<int64_t> shape);
};

} // namespace tilec
