//===- Rings.h - Putting a buffer in a ring, and taking it out again ------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Remarks.h"

namespace tilec {

/// Has `target`, the buffer that a copy or a transform fills, come from a channel. It is released
/// after `last` or, if that is null, after its last use.
void formRing(mlir::OpOperand &target, mlir::Operation *last = nullptr);

/// Undoes that, before any pass has moved the channel's ops.
void dissolve(sm::ChannelOp ring);
/// Turns its sends back into stores and atomics.
void dissolve(sm::StoreStagingOp staging);

/// How many loops are around what fills `ring`.
int loopDepthOf(sm::ChannelOp ring);

/// Says why `read`, a copy or a load, keeps a loop waiting. Outside a loop it says nothing.
void remarkLate(mlir::Operation *read, const Cause &cause);

} // namespace tilec
