//===- Tma.h - Moving boxes by TMA ----------------------------------------===//
#pragma once

#include "codegen/lower/Copies.h"

namespace tilec::codegen {

/// The start of the window of `op` on each axis of its tensor, as TMA takes it.
Ints startOf(Thread &thread, mlir::Operation *op);

/// A window of a tensor, as TMA moves it: in boxes of these extents along the tile's axes.
class Boxes {
public:
  Boxes(Thread &thread, mlir::Operation *op, const Ints &start, llvm::ArrayRef<int64_t> box,
        int swizzle);

  /// The tensor map's coordinates of the element at `offset` in the window.
  template <typename Offsets>
  Values cornerAt(const Offsets &offset) const {
    Values corner;
    for (auto [axis, first, along] : axes)
      corner.push_back(along < 0 ? first : first + offset[along]);
    return corner;
  }

  /// The same for a copy whose map gives `mapped`, `skipped` elements before that one in its row.
  Values cornerAt(llvm::ArrayRef<int64_t> offset, const Mapped &mapped, int64_t skipped,
                  Builder &b) const;

  mlir::Value map;
  llvm::SmallVector<size_t> signedAxes; ///< Those on which a corner may be negative.

private:
  struct Axis {
    int axis; ///< Of the tensor.
    Int first;
    int along;
  };
  llvm::SmallVector<Axis> axes;
};

struct Destination {
  Int buffer, signal;
};

/// Has this thread start every box of `copy`. `acquire` waits for a buffer, once the first boxes'
/// places are known, and its signal then expects all the bytes.
void loadBoxes(Thread &thread, sm::CopyOp copy, llvm::function_ref<Destination()> acquire);

void prefetchBoxes(Thread &thread, sm::PrefetchOp prefetch);

} // namespace tilec::codegen
