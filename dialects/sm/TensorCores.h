//===- TensorCores.h - Which elements they multiply -----------------------===//
#pragma once

#include "mlir/IR/Types.h"

namespace tilec::sm {

/// They take floats of up to 16 bits, i8, and whatever has a format of its own, such as tf32.
inline bool takesTensorCores(mlir::Type operand, mlir::Type sum, bool hasFormat) {
  return hasFormat || (operand.isFloat() ? operand.getIntOrFloatBitWidth() <= 16 && sum.isF32()
                                         : operand.isInteger(8) && sum.isInteger(32));
}

} // namespace tilec::sm
