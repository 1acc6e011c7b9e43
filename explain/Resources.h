//===- Resources.h - What a scheduled kernel takes, and how it moves data -===//
#pragma once

#include "explain/report/Explanation.h"
#include "manifest/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::explain {

/// The argument of `signature` that is the tensor behind `view`.
const manifest::Argument &argumentBehind(const manifest::Signature &signature, mlir::Value view);

/// Tensors are named as in `signature`. The registers are the compiler's bound.
report::Kernel resourcesOf(mlir::func::FuncOp kernel, const manifest::Signature &signature);

} // namespace tilec::explain
