//===- ProductOperand.h - Where an operand of a product comes from --------===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec {

/// The load that gives `tile`, if that is a plain window.
tile::LoadOp windowLoadOf(mlir::Value tile);

/// Which of its last two axes `tile` lies along in memory: the last, unless it is a window.
int contiguousAxisOf(mlir::Value tile);

/// An operand, with any transpositions of its last two axes taken off.
struct ProductOperand {
  enum Side { Left, Right };
  ProductOperand(tile::DotOp dot, Side side);

  /// Whether it is a window whose neighbours in memory are not terms of one sum.
  bool liesAcross() const { return window && contiguous != contracted; }

  mlir::Value source;
  bool transposed = false;
  tile::LoadOp window;
  int contiguous, contracted; ///< Axes of `source`.
};

/// The order of axes that swaps the last two of `tile`.
llvm::SmallVector<int> transposingOrderOf(mlir::Value tile);

} // namespace tilec
