//===- Atomics.h - Which atomics the hardware has -------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec::codegen {

/// Whether `op` has no instruction of its own, and so is a loop of compare-and-swap.
bool swapsInALoop(tile::AtomicOp op);

} // namespace tilec::codegen
