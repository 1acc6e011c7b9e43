//===- Copies.h - The engines of `sm.copy` --------------------------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// Threads that share some work out, and which of them this is.
struct Team {
  Int member;
  int size;
};

/// What the map of a copy gives for one element.
struct Mapped {
  Ints indices; ///< One for each axis of the tensor; null where it is not gathered.
  Int passing;  ///< Null if there is no mask.
};

Mapped evaluateMap(Thread &thread, sm::CopyOp copy, llvm::ArrayRef<Int> coordinates);

/// The extent of one axis of the tensor that `copy` reads.
Int extentOf(Thread &thread, sm::CopyOp copy, int axis);

/// A row of that tensor, along `Access::rowAxis`.
struct SourceRow {
  Int address; ///< Of index 0.
  Int isInside;
};

/// The row of the element that `copy` puts `at`.
SourceRow locateRow(Thread &thread, sm::CopyOp copy, const Ints &at, const Mapped &mapped);

/// Has all the threads that hold tiles fill the buffer at `address`. Unless that is the copy's
/// engine, they only start to.
void copyByThreads(Thread &thread, sm::CopyOp copy, Int address);

/// Has `team` start to fill the buffer at `address`, by `cp.async`.
void startVectors(Thread &thread, sm::CopyOp copy, Int address, Team team);

/// Has `team` fill the buffer at `address`.
void transformBuffer(Thread &thread, sm::TransformOp transform, Int address, Team team);

} // namespace tilec::codegen
