//===- Logits.h - Saves as much of a large softmax as memory allows -------===//
//
// Logits are too large to save, but a deep product is dear to compute again. So their
// axis is split. The *tail* is computed again, and the *head* is saved, as exponentials
// that each block of 256 has shifted by its own maximum `t`:
//
//   sum(v, exp(x[v] - m))  =>  sum(b, exp(t[b] - m) sum(i, exp(x[b, i] - t[b]))) + the tail's sum
//
// Those need nothing of other blocks, so they are the product's epilogue, and they lie
// between 0 and 1, so 16 bits hold them whatever the logits' size.
//
// Skips:    logits whose gradient needs more of them than these exponentials; a func
//           with a `grad` of its own, which might name a value that the parts go round.
// Numerics: a saved weight is rounded to `bf16`, unless it is its block's largest.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec::gradient {

/// For a joint func that is not yet differentiated.
void splitLogits(tile::FuncOp func);

/// Whether `op` gives the exponentials of a head.
bool isHead(mlir::Operation *op);

} // namespace tilec::gradient
