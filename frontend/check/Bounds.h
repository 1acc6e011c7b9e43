//===- Bounds.h - A func's subscripts stay inside their axes --------------===//
//
// A slice or a scalar is checked as early as can be: now, at launch, or on the
// device. An integer tile is checked on the device, if it is made from memory.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Extents.h"

namespace tilec::frontend {

/// Marks a gather with a slice that is clamped.
constexpr llvm::StringLiteral clampedName = "tile.clamped";

/// One subscript of one axis.
struct Subscript {
  std::string text, tensor; ///< For messages.
  size_t axis;
  int64_t extent; ///< Of the axis.
  /// Of a slice or a scalar: `count` positions from `first`, `step` apart.
  Symbol first, count;
  int64_t step = 1;
  bool isSlice = false, isTile = false;
};

/// Checks `subscript` now or at launch, or else adds what the device must check to `checks`. False
/// if a slice or a scalar may be outside when the func runs.
bool requireInside(Emitter &emitter, const Subscript &subscript, std::vector<IndexCheck> &checks);

/// Notes that the op of `access`, a load, a store, an atomic or a gather, has these checks.
void deferChecks(Emitter &emitter, mlir::Operation *access, llvm::ArrayRef<IndexCheck> checks);

/// Asserts what has been deferred, once the func is complete; see IndexChecks.cpp.
void emitIndexChecks(Emitter &emitter);

} // namespace tilec::frontend
