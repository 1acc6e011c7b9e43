//===- Pair.h - Cuts a func into a forward and a backward pass ------------===//
//
// Both passes start as one *joint* func, which stores its results and then finds
// its gradients. Its arguments are those of the backward pass:
//
//   arguments, results, saved tensors, seeds, gradients
//
// The results are `out` in it, and the saved tensors are empty places to be filled.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/Entries.h"

namespace tilec::gradient {

struct Joint {
  tile::FuncOp func;
  int firstResult, results, saved;
};

/// How many tensors the forward pass would like to save. What finds no place is computed again.
int countSaved(const Joint &joint);

/// These two leave the func as that pass, with its signature.
void keepForward(const Joint &joint);
void keepBackward(const Joint &joint);

} // namespace tilec::gradient
