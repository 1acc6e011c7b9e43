//===- SharedAccess.h - Where a thread's elements lie in a buffer ---------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// The offset of an element in bytes, before the swizzle: `BufferType::offsetOf` at run time.
Int offsetIn(Builder &b, sm::BufferType type, llvm::ArrayRef<Int> coordinates);

class SharedAccess {
public:
  /// For a thread whose first element is at `origin`, in the buffer at `base`.
  SharedAccess(Builder &b, sm::BufferType type, Int base, Ints origin);

  /// The address of the element that lies `offset` from the origin. In a swizzled buffer, the
  /// two may not carry into each other within a panel's eight rows, as a layout's digits never do.
  Int addressOf(llvm::ArrayRef<int64_t> offset) const;

  /// Where `active`, writes `registers`; or reads them. Both leave out `placement`'s padding.
  void write(const Placement &placement, llvm::ArrayRef<mlir::Value> registers, Int active) const;
  Values read(const Placement &placement) const;
  /// Whether register `index` is not padding.
  Int isInside(const Placement &placement, int64_t index) const;

  /// The registers that move together, and the values of one such run.
  llvm::SmallVector<Run> runsOf(const Placement &placement) const;
  Values read(const Placement &placement, const Run &run) const;

private:
  Values readDealt(const Placement &placement) const;

  Builder &b;
  sm::BufferType type;
  Int base, start;
  Ints origin;
  int64_t swizzledBits;
};

} // namespace tilec::codegen
