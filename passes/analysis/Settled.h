//===- Settled.h - What need not wait for the previous kernel -------------===//
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

/// Whether the kernel may start, and read what is settled, while others of its func still run.
bool startsEarly(mlir::func::FuncOp kernel);

/// Whether `op`, or anything in it, touches a tensor that is not settled, prints or asserts.
bool mustWait(mlir::Operation *op);

/// Whether no kernel that may still be running writes the tensor of `view`.
bool isSettled(mlir::Value view);

} // namespace tilec
