//===- Edges.h - Where a tile leaves the tensors that it came from --------===//
#pragma once

#include "mlir/IR/Value.h"

namespace tilec::explain {

/// Element `i` along some axis is inside its tensor if `0 <= start + i < extent`.
struct Edge {
  mlir::Value start, extent;
};
using Edges = llvm::SmallVector<Edge, 2>;

/// The edges of the windows whose elements make up `axis` of `tile`. It looks through elementwise
/// ops, rearrangements, reductions, products and branches, but not loops.
Edges edgesOf(mlir::Value tile, int axis);

} // namespace tilec::explain
