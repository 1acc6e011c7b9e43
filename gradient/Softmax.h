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

/// The same as `quotient`, from one number for each row: `exp2(x * c - logsumexp)`. It is null
/// unless that is a softmax of scores, which have lost the bits that the logarithm will.
mlir::Value fromLogarithm(mlir::ImplicitLocOpBuilder &builder, mlir::arith::DivFOp quotient);

} // namespace tilec::gradient
