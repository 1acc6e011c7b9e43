//===- SharedPlan.h - Where everything lies in shared memory --------------===//
//
// Buffers whose lives do not overlap share their place. A ring, or store staging,
// holds its place for the whole kernel. But alike channels that are never in use
// together, as those of two loops in a row, get one place and so are one ring.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

/// Reusing a place at once costs a barrier, which a buffer below this size is not worth.
constexpr int64_t smallBufferBytes = 1024;

/// It is made for the kernel's buffers as they stand, and follows changes to its rings.
class SharedPlan {
public:
  explicit SharedPlan(mlir::func::FuncOp kernel);

  int64_t bytes() const { return placeRings(/*records=*/false); }

  /// Writes every offset into the kernel.
  void apply() const;

private:
  int64_t placeRings(bool records) const;

  mutable mlir::func::FuncOp kernel;
  /// Of each `sm.alloc`, and of the signal of each `sm.write` that has one.
  llvm::SmallVector<std::pair<mlir::Operation *, int64_t>> offsets;
  int64_t endOfBuffers = 0;
};

/// Reports that `kernel` needs more than its target has, and what for.
void refuseForSharedMemory(mlir::func::FuncOp kernel, int64_t needed);

} // namespace tilec
