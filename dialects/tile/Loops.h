//===- Loops.h - What a gradient tells fusion of a `parallel` loop --------===//
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

namespace tilec::tile {

/// On a loop that a gradient has made or passed through. No user can store its ragged values, so
/// fusion may.
constexpr llvm::StringLiteral derivedName = "tile.derived";
/// On a `tile.ragged` of such a loop, whose length is `end - start`: the rounds' slices lie apart.
constexpr llvm::StringLiteral apartName = "tile.apart";

/// A value whose ragged axis is `axis` may be stored *packed*, with each round's elements at that
/// round's start times this. Rows of statistics are spread out, so that they start on whole
/// vectors.
inline int64_t spreadOf(llvm::ArrayRef<int64_t> shape, size_t axis) {
  auto isLong = [](int64_t extent) { return extent != 1; };
  return llvm::count_if(shape, isLong) <= 2 && llvm::none_of(shape.drop_front(axis + 1), isLong)
             ? 4
             : 1;
}

} // namespace tilec::tile
