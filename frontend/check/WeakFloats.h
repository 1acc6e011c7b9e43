//===- WeakFloats.h - Floats that are made only of integers ---------------===//
//
// `1 / N` is an `f32` for want of any other type, so it is *weak*. It remembers
// the operations that made it, and they are run again in `f64` where it meets an
// `f64` or becomes an integer:
//
//   int(2 ** bits - 1)   is   int(f64(2) ** bits - 1)
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Emitter.h"

namespace tilec::frontend {

/// The result of `operation`, which has no effects. Its floats are weak if all its operands' are.
Value applyWeakly(Emitter &emitter, const Operation &operation, llvm::ArrayRef<Value> operands);

/// `tile` worked out in `f64` if it is weak, and otherwise as it is.
Tile strengthen(Emitter &emitter, const Tile &tile);

} // namespace tilec::frontend
