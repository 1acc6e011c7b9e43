//===- Slices.h - Which elements belong to one round of a loop ------------===//
//
// No two rounds may store to one element. So if each stores `y[lo:hi]`, their slices lie apart,
// and so do the elements of any `x[lo:hi]`. Its gradient then needs no atomics.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec::gradient {

class Slices {
public:
  explicit Slices(tile::ParallelOp loop);

  bool isRagged(int64_t extent) const { return starts.contains(extent); }
  /// Where a round's slice of this extent starts, if the rounds' lie apart; otherwise null.
  mlir::Value startOf(int64_t extent) const { return starts.lookup(extent); }
  /// Whether these indices, of a value of this shape, name no element twice in the whole loop.
  bool areOwn(mlir::ValueRange indices, llvm::ArrayRef<int64_t> shape) const;

private:
  tile::ParallelOp loop;
  llvm::SmallDenseMap<int64_t, mlir::Value> starts;
};

} // namespace tilec::gradient
