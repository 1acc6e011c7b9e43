//===- Integers.h - Cheaper forms for integers that are known to be small -===//
#pragma once

#include "codegen/lower/Builder.h"

namespace tilec::codegen {

using ScalarBuilder = std::function<mlir::Value(llvm::ArrayRef<mlir::Value>)>;

/// What makes one register of the result of `op`, if the ranges of its operands allow less work
/// than their type takes. It gives the same bits.
ScalarBuilder cheaperFormOf(Builder &b, mlir::Operation *op);

} // namespace tilec::codegen
