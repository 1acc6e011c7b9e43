//===- SavedValues.h - What a forward pass keeps for the backward one -----===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec::gradient {

/// How a joint func divides.
struct Passes {
  mlir::Operation *end = nullptr;         ///< The forward pass's last op.
  llvm::SmallVector<mlir::Value> results; ///< The backward pass is given these anyway.
  llvm::DenseSet<mlir::Operation *> temporaryReads;
  llvm::DenseSet<mlir::Value> compared; ///< The backward pass has to compute these for itself.
};

/// A product this deep is computed again in the kernel that needs it, as attention's scores are.
constexpr int64_t deepestCheap = 576;

/// Whether one matrix serves the whole batch, as a layer's weights do.
bool isWeights(mlir::Value operand);

/// Whether it takes too long to do again.
bool isCostly(mlir::Operation *op);

/// What is selected from sums and then compared with them, as in `s == max(s)`. Sums that are made
/// again may differ in their last bits, and then none would equal a maximum that had been kept.
llvm::DenseSet<mlir::Value> selectedAndCompared(tile::FuncOp func, const Passes &passes);

/// Values of the forward pass other than its results, in its order. A module's two passes may be
/// compiled again by different releases, so a change to this choice needs a new `Language`.
llvm::SmallVector<mlir::Value> chooseSaved(tile::FuncOp func, const Passes &passes);

} // namespace tilec::gradient
