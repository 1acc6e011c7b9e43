//===- LoopForms.h - The forms that a run-time loop takes in IR -----------===//
#pragma once

#include "frontend/check/Operators.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec::frontend {

namespace scf = mlir::scf;

/// Whether `stop` may be so near the largest `int` that a counter would wrap before it got there.
/// What is computed from `dimensions`, the grid and 32-bit values is taken not to be.
bool mayBeHuge(mlir::Value stop, mlir::ValueRange dimensions);

/// How many a `range` has, however far apart its bounds are.
Tile iterations(Emitter &emitter, const Value &start, const Value &stop, const Value &step);

/// An `scf.while` whose blocks are empty.
scf::WhileOp makeWhile(Emitter &emitter, mlir::ValueRange initial);

/// `loop` as an `scf.while` that carries its counter first.
scf::WhileOp asWhile(Emitter &emitter, scf::ForOp loop);

/// `loop`, with `exports` from its body as further results, which are zero if that never runs. The
/// first of them ends the loop, before its condition is evaluated again.
scf::WhileOp withExit(Emitter &emitter, scf::WhileOp loop, llvm::ArrayRef<mlir::Value> exports);

} // namespace tilec::frontend
