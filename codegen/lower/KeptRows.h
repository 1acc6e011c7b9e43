//===- KeptRows.h - A gather whose rows stay the same round a loop --------===//
//
// A product reads `x[tokens[m], k]` from the same rows for each block of `k`. So the movers
// look up their rows once, before the loop, and a vector then takes an addition and a copy.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "codegen/lower/Copies.h"

namespace tilec::codegen {

/// Whether `copy` gathers a few rows, and the loop round it only moves along them.
bool keepsRows(sm::CopyOp copy);

/// As `startVectors`, for such a copy. `team` is emitted before the loop.
void startKeptRows(Thread &thread, sm::CopyOp copy, Int address, llvm::function_ref<Team()> team);

} // namespace tilec::codegen
