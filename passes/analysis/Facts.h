//===- Facts.h - What a kernel may assume, as attributes ------------------===//
//
// The launcher checks these facts (see manifest/Kernel.h). They ride on
// the kernel and its arguments, so that each stage of the IR stands alone.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

constexpr llvm::StringLiteral preciseName = "tile.precise";
/// On the loop that runs one program after another.
constexpr llvm::StringLiteral programLoopName = "tile.programs";
/// On a kernel whose blocks stay on their multiprocessors, and run one program after another.
constexpr llvm::StringLiteral persistentName = "tile.persistent";
/// On such a kernel, if a multiprocessor holds several of its blocks: how many.
constexpr llvm::StringLiteral residentName = "sm.resident";
/// On such a kernel, if the data says how long each program takes: how many times as many blocks it
/// has as run at once.
constexpr llvm::StringLiteral wavesName = "tile.waves";
/// On a kernel that spends shared memory only where it must, and on one that has run out of it.
constexpr llvm::StringLiteral frugalName = "tile.frugal", overflowsName = "sm.overflows";
/// On a write that each block of a cluster waits for: the offset of the `mbarrier` that counts it.
constexpr llvm::StringLiteral signalName = "sm.signal";

void attachFacts(mlir::func::FuncOp kernel, const manifest::Facts &facts);
void attachHint(mlir::func::FuncOp kernel, llvm::StringRef name, int value);

mlir::func::FuncOp kernelOf(mlir::Operation *op);
bool isNarrow(mlir::Operation *op);
bool isDisjoint(mlir::Operation *op);
bool isPrecise(mlir::Operation *op);
bool isFrugal(mlir::Operation *op);
/// How many blocks the code leaves room for on a multiprocessor, at the least.
int residentBlocksOf(mlir::Operation *op);
/// Whether an atomic sum must do without the hardware's, which flushes `f32` subnormals to zero.
bool keepsSubnormals(mlir::Operation *atomic);

/// The hint called `name`, brought within `low` and `high` with a warning.
std::optional<int> hintOf(mlir::func::FuncOp kernel, llvm::StringRef name, int low, int high);

/// The position among the kernel's arguments of the tensor behind `view`.
unsigned argumentOf(mlir::Value view);
manifest::TensorFacts factsOf(mlir::Value view);

/// Whether nothing can change the elements of `view` while the kernel runs.
bool isConstant(mlir::Value view);

/// Whether nothing can have changed them by the time that `read` runs. Programs have no order
/// among themselves, so only this one's earlier writes count.
bool isUnchangedAt(mlir::Operation *read, mlir::Value view);

/// Whether an atomic of the kernel orders other accesses.
bool ordersMemory(mlir::func::FuncOp kernel);

/// The innermost loop of the program's own that holds `op`, or null.
mlir::Operation *loopAround(mlir::Operation *op);

template <typename... Ops>
bool holds(mlir::Operation *op) {
  return op
      ->walk([](mlir::Operation *inner) {
        return mlir::WalkResult(mlir::failure(mlir::isa<Ops...>(inner)));
      })
      .wasInterrupted();
}

} // namespace tilec
