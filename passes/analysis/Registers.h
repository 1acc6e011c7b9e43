//===- Registers.h - What tiles take of a thread, and what it has ---------===//
#pragma once

#include "dialects/sm/SmDialect.h"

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

/// The registers of a thread that holds tiles, once the kernel's channels are formed, if its block
/// is alone on a multiprocessor.
int64_t registerBudgetOf(mlir::func::FuncOp kernel);

/// The columns of one instruction of `product`. It must fit the registers that a thread starts
/// with, whatever `setmaxnreg` adds.
int64_t widestInstructionOf(sm::WgmmaOp product);

/// The most that the values which are live together take, each counted whole. `ptxas` needs fewer
/// where it works on a part of a tile at a time.
int64_t peakRegistersOf(mlir::func::FuncOp kernel);

} // namespace tilec
