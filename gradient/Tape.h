//===- Tape.h - Gives a backward loop the values of its forward one -------===//
//
// Each round computes again what is cheap. The rest, at a minimum cut as in SavedValues.h,
// is stored by the forward loop on a *tape*: a temporary with a place for each round, or
// for each element of the axis that the rounds' slices share.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "gradient/Memory.h"
#include "gradient/Slices.h"

namespace tilec::gradient {

/// `backward` uses values of `forward`, and its ragged extents. Gives it its own.
void replay(Memory &memory, mlir::ImplicitLocOpBuilder &builder, const Slices &slices,
            tile::ParallelOp forward, tile::ParallelOp backward);

} // namespace tilec::gradient
