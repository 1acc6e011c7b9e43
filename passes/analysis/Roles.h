//===- Roles.h - Which warps run an op, and what they need for it ---------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

/// The regions of `sm.roles`, in order.
enum class Role { Producer, Movers, Consumer };

/// Who runs a copy, a prefetch, a transform, a receive or a release. Any other op is the
/// consumer's.
Role roleOf(mlir::Operation *op);

/// Who receives and releases the buffers of `channel`.
Role readerOf(mlir::Value channel);

/// The warps that a block has beside its consumer, once it has roles, if a multiprocessor holds
/// this many blocks. A lone block has a whole warpgroup, which can hand its registers over.
int producerWarpsOf(mlir::func::FuncOp kernel, int blocks);

/// The scalars that `op` takes, as operands or in its regions.
llvm::SmallVector<mlir::Value> scalarsOf(mlir::Operation *op);

/// Whether another thread, running ahead, would get the same results from `op`.
bool isRepeatable(mlir::Operation *op);

/// Whether `op` has the warps that hold tiles write to a buffer.
bool writesBuffer(mlir::Operation *op);

} // namespace tilec
