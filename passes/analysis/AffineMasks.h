//===- AffineMasks.h - Masks that a few scalar tests can settle -----------===//
#pragma once

#include "mlir/IR/Builders.h"

namespace tilec {

/// The ops that make `mask`, operands first, if it is made of a few `tile.below`s alone; else none.
llvm::SmallVector<mlir::Operation *> affinePartsOf(mlir::Value mask);

/// For such a mask, a scalar that is true only if every element is `wanted`.
mlir::Value buildIsAll(mlir::ImplicitLocOpBuilder &b, mlir::Value mask, bool wanted);

} // namespace tilec
