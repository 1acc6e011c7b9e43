//===- Fragments.h - The layouts that `mma.sync` works in -----------------===//
//
// A warp holds its share of a product in blocks of 16x16, in which lane l has
// rows l/4 and l/4 + 8, and two pairs of columns from 2 * (l%4). `wgmma` has the
// same blocks, so both take a 16-bit left operand in an accumulator's own layout:
// one product can feed the next with no exchange. Any other left operand lies the
// same way byte for byte, with a word in place of each pair.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/Layout.h"

namespace tilec::sm {

constexpr int64_t fragmentExtent = 16;
/// What one instruction takes along the contracted axis.
constexpr int64_t depthBytes = 32;

/// Warps split the batch, and then keep their shares square. With `wholeRows` they split the rows
/// for as long as they can instead, so that the result can be a left operand.
Layout mmaAccumulator(llvm::ArrayRef<int64_t> shape, int numWarps, bool wholeRows);

/// The layout of a left operand of `shape`, in registers, for a product in `accumulator`.
Layout lhsLayout(const Layout &accumulator, llvm::ArrayRef<int64_t> shape, int64_t elementBytes);

} // namespace tilec::sm
