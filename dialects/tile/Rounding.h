//===- Rounding.h - Where arithmetic may round otherwise than written -----===//
//
// Fusion and later passes compute one value in several places, and all of them must
// give the same bits. So this is decided once, on the program as it was written,
// and kept in each op's `fastmath` flags:
//
//   contract   a product or quotient whose one use is a sum, which takes it unrounded
//   arcp       a quotient that only goes on into narrower floats, and may be a
//              product with the reciprocal
//   afn        an exponential that shows in at most one place other than sums, and may
//              take its shift and scale in one step where its tile suits that;
//              an `erf` that is added to 1, as in a GELU, on its way into narrower floats
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilec::tile {

/// Sets the flags of the ops in `function`, in which equal ops have been merged.
void chooseRounding(mlir::Operation *function);

/// Sets `arcp` in a func that is yet to be differentiated. What its gradient saves or tapes in
/// `f32` is shown to nobody, but would later seem to be.
void chooseReciprocals(mlir::Operation *func);

inline bool hasFlag(mlir::Operation *op, mlir::arith::FastMathFlags flag) {
  auto flagged = mlir::dyn_cast<mlir::arith::ArithFastMathInterface>(op);
  return flagged && flagged.getFastMathFlagsAttr() &&
         bitEnumContainsAll(flagged.getFastMathFlagsAttr().getValue(), flag);
}

} // namespace tilec::tile
