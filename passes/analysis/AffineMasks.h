//===- AffineMasks.h - Masks that a few scalar tests can settle -----------===//
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilec {

/// The ops that make `mask`, operands first, if it is made of a few `tile.below`s alone; else none.
llvm::SmallVector<mlir::Operation *> affinePartsOf(mlir::Value mask);

/// For such a mask, a scalar that is true only if every element is `wanted`.
mlir::Value buildIsAll(mlir::ImplicitLocOpBuilder &b, mlir::Value mask, bool wanted);

/// Whether `select` has such a mask, and a branch on that would pay. On a small tile it costs as
/// much as it saves, and outside a loop its two arms would only double the registers.
bool isWorthGuarding(mlir::arith::SelectOp select);

} // namespace tilec
