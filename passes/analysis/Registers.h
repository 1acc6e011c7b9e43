//===- Registers.h - What tiles take of a thread, and what it has ---------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "dialects/sm/WgmmaPlan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

/// What a thread needs beside its tiles.
constexpr int spareRegisters = 28;

/// The 32-bit registers that `value` takes in each thread.
inline int64_t registersOf(mlir::Value value) {
  auto tile = mlir::dyn_cast<mlir::RankedTensorType>(value.getType());
  return tile ? sm::layoutOf(tile).numRegisters() * tile.getElementTypeBitWidth() / 32 : 1;
}

/// Whether a thread can afford to hold the next iteration's `value` as well as this one's.
inline bool fitsAheadInRegisters(mlir::Value value) {
  constexpr int64_t mostElements = 7;
  return !mlir::isa<mlir::TensorType>(value.getType()) ||
         sm::layoutOf(value.getType()).numRegisters() <= mostElements;
}

/// The registers of a thread that holds tiles, once the kernel's channels are formed.
inline int64_t registerBudgetOf(mlir::func::FuncOp kernel) {
  constexpr int most = 255;
  int warps = sm::numWarpsOf(kernel) / sm::clusterOf(kernel);
  if (llvm::any_of(kernel.getOps<sm::ChannelOp>(),
                   [](sm::ChannelOp ring) { return ring.getEngine() != sm::Engine::Pipeline; }))
    return sm::consumerRegisters(warps / sm::warpsPerGroup);
  return std::min(most, sm::registersPerBlock / (warps * sm::warpSize));
}

} // namespace tilec
