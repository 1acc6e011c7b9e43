//===- Transfer.h - A load, seen as a copy to shared memory ---------------===//
//
// A tile that is only loaded need not pass through registers. Its subscripts, its
// mask and a reshape after it become the index map of one `sm.copy`:
//
//   k[table[cols // 16], cols % 16, :]      boxes of 16 rows
//   reshape(k[pages, :, :], [64, 128])      the same
//   reshape(x[ns, hs, ws, :], [256, 64])    one box of four axes
//   x[tokens, ks]                           boxes of one row
//   load(v[cols, :], mask=cols < n)         one box, which the mask may cut
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

class Transfer {
public:
  /// Nothing unless `tile` is a plain window, or moves in vectors with a map that needs no tiles.
  /// A frugal kernel has only the first kind. With `mayBeUnaligned`, threads may have to put each
  /// vector together from single elements.
  static std::optional<Transfer> of(mlir::Value tile, bool mayBeUnaligned = false);

  bool isMapped() const { return !gathered.empty() || load.getMask(); }

  /// Fills `buffer`, where the load stands. A plain window is widened to the shape `wanted`.
  sm::CopyOp copyTo(mlir::Value buffer, llvm::ArrayRef<int64_t> wanted) const;

  mlir::Value tile;
  mlir::Operation *reshape = nullptr;
  mutable tile::LoadOp load;
  int contiguous = -1; ///< The axis of the tile along which it lies in memory.

private:
  bool findBoxes(bool mayBeUnaligned);
  /// Gives the tile's axis `axis`, which is `source` of the load, to the subscripts that move by
  /// it.
  void followAxis(int axis, int source);
  void findStack();
  bool buildMap(mlir::Region &map) const;

  llvm::SmallVector<int> window, gathered, stacks;
  llvm::SmallVector<int64_t> box, heights;
  int64_t firstAlignment = 1; ///< Of each box, along the contiguous axis.
  bool cuts = false;
};

} // namespace tilec
