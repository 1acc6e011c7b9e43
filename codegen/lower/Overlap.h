//===- Overlap.h - Where a kernel meets its neighbours in the stream ------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// Lowers `block`, which waits for the previous kernel before the first op that needs it to.
void lowerOverlapped(Thread &thread, mlir::Block &block);

/// If `kernel` starts early, it lets the next one do so too.
void admitEarly(Thread &thread, mlir::func::FuncOp kernel);

} // namespace tilec::codegen
