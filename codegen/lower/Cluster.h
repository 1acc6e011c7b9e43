//===- Cluster.h - Lowers what the blocks of a cluster share --------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// Lowers a kernel whose programs each take a cluster.
void lowerOverCluster(Thread &thread, mlir::func::FuncOp kernel);

void lowerSignallingWrite(Thread &thread, sm::WriteOp write);

} // namespace tilec::codegen
