//===- Cluster.h - Lowers what the blocks of a cluster share --------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// Sets the signals up, and waits until every block has started and may be written to.
void startCluster(Thread &thread, mlir::func::FuncOp kernel);

void lowerSignallingWrite(Thread &thread, sm::WriteOp write);

} // namespace tilec::codegen
