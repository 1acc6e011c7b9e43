//===- Packing.h - Runs several small programs in one block ---------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// Blocks start more slowly than programs of one warp end, so those share one, if they need none of
/// its barriers or memory.
bool packsPrograms(mlir::func::FuncOp kernel);

/// Lowers such a kernel. The last block may have warps to spare.
void lowerPacked(Thread &thread, mlir::func::FuncOp kernel, int packed);

} // namespace tilec::codegen
