//===- Partials.h - What a thread or a warp can reduce by itself ----------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

/// A tile like `tile`, with an element for each lane and warp along `axis`.
mlir::RankedTensorType threadPartsOf(mlir::Value tile, int axis);

/// If `second` reduces another reduction's result, has threads and then warps do all that they can
/// of both before they exchange anything.
void orderReductions(tile::ReduceOp second);

} // namespace tilec
