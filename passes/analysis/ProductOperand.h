//===- ProductOperand.h - Where an operand of a product comes from --------===//
#pragma once

#include "passes/analysis/Transfer.h"

namespace tilec {

/// Which of its last two axes `tile` lies along in memory: the last, unless it is only loaded.
int contiguousAxisOf(mlir::Value tile);

/// `tile` with any transpositions of its last two axes taken off. Each one flips `transposed`.
mlir::Value untransposed(mlir::Value tile, bool &transposed);

/// An operand, with any transpositions of its last two axes taken off.
struct ProductOperand {
  enum Side { Left, Right };
  ProductOperand(tile::DotOp dot, Side side);

  /// Whether it is only loaded, and neighbours in memory are not terms of one sum.
  bool liesAcross() const { return transfer && contiguous != contracted; }

  mlir::Value source;
  bool transposed = false;
  std::optional<Transfer> transfer;
  int contiguous, contracted; ///< Axes of `source`.
};

/// The order of axes that swaps the last two of `tile`.
llvm::SmallVector<int> transposingOrderOf(mlir::Value tile);

} // namespace tilec
