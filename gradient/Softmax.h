//===- Softmax.h - Exponentials over their sum ----------------------------===//
#pragma once

#include "gradient/Var.h"

namespace tilec::gradient {

/// `exp(exponent) / total`, where `total` is their sum along `axis`, or a constant if that is 0.
struct Softmax {
  mlir::Value exponent, total;
  int axis;
  llvm::SmallVector<mlir::Value> parts; ///< The values between the exponent and the quotient.
};

std::optional<Softmax> softmaxOf(mlir::arith::DivFOp quotient);

/// Has the users of each softmax of scores in `block`, but for those in `kept`, take it from one
/// number for each row: `exp2(x * c - logsumexp)`. Scores have lost the bits that the logarithm
/// will. Gives each as it was written, and as it is restated.
llvm::SmallVector<std::pair<mlir::Value, mlir::Value>>
restateSoftmaxes(mlir::Block &block, const llvm::DenseSet<mlir::Value> &kept);

} // namespace tilec::gradient
