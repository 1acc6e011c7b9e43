//===- AffineIndex.h - Index tiles as a scalar plus slopes ----------------===//
//
// `(start + arange(8))[None, :] - 2 * arange(4)[:, None]` has the base `start`
// and the slopes [-2, 1]: element (i, j) is `start - 2 * i + j`.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/Layout.h"

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace tilec {

struct AffineIndex {
  mlir::Value base;       ///< An i64, which wraps exactly as the tile does.
  sm::Coordinates slopes; ///< 0 on an axis of extent 1. All told, they move less than 2^29.
};

/// Builds each base beside its tile, and leaves the unused ones for the canonicalizer.
class AffineIndices {
public:
  explicit AffineIndices(mlir::Operation *kernel);

  /// The form of an i64 tile, or null if it has none.
  const AffineIndex *of(mlir::Value tile) const {
    auto found = known.find(tile);
    return found == known.end() ? nullptr : &found->second;
  }

private:
  llvm::DenseMap<mlir::Value, AffineIndex> known;
};

} // namespace tilec
