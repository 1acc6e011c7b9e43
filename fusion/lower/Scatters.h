//===- Scatters.h - A scatter, as a sum over what reaches each element ----===//
#pragma once

#include "fusion/lower/Inliner.h"

namespace tilec::fusion {

/// An element of a scatter is the sum, along `summed`, of its values at `place` where `mask` holds.
struct Preimage {
  Terms place, summed;
  Term mask = nullptr;
  /// Each element would go through many values to find its own, as where indices are data.
  bool searches = false;
};

Preimage preimageOf(const Body &body, Inliner &inliner, tile::ScatterOp scatter,
                    llvm::ArrayRef<Term> indices);

/// Replaces the uses of `scatter` by a temporary that the ops after it add to atomically.
void addAtomically(Body &body, tile::ScatterOp scatter);

} // namespace tilec::fusion
