//===- GlobalAccess.h - Where a thread's elements lie in a tensor ---------===//
//
// Every access is predicated on lying inside its tensor. If the facts show that
// each vector is wholly in or wholly out, that is all. If not, a thread moves its
// whole vectors, and then the single elements of any that an edge cuts.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "codegen/lower/SharedAccess.h"
#include "passes/analysis/Access.h"

namespace tilec::codegen {

class GlobalAccess {
public:
  /// For a thread whose first element is at `origin` in the tile. `mask` may be empty.
  GlobalAccess(Thread &thread, mlir::Operation *op, const Placement &placement, const Ints &origin,
               Values mask, Int enabled);

  /// The address of register `index`'s element, and whether to touch it.
  Int addressOf(int64_t index) const;
  Int isActive(int64_t index) const;

  Values load(llvm::ArrayRef<mlir::Value> otherwise);
  void store(llvm::ArrayRef<mlir::Value> registers);
  /// Adds `f32` atomically, with no order.
  void add(llvm::ArrayRef<mlir::Value> registers);
  /// Where it `owns` them, starts copying 16-byte vectors to `buffer`, with zeros for what lies
  /// outside.
  void startCopy(const SharedAccess &buffer, Int owns);

private:
  struct Gather {
    Values indices;
    Int extent, stride;
  };

  void addAxis(int axis);
  void chooseRuns();
  llvm::StringRef spaceOfLoads() const;
  Int isAligned() const;
  Int isWhole(const Run &run) const;
  Int mayBeCut() const;
  void writeRuns(llvm::function_ref<void(const Run &, Int)> write);
  Values forEachRun(llvm::function_ref<Values(const Run &, Int)> whole,
                    llvm::function_ref<Values(const Run &)> bySingles);

  Thread &thread;
  Builder &b;
  Access access;
  Placement placement;
  Values mask;
  Int enabled, start;
  /// For each axis of the tile: the bytes in one step, and the offsets from this thread's first
  /// element that are inside the tensor. A low bound is null if nothing can lie below it.
  Ints steps, lows, highs;
  llvm::SmallVector<Gather> gathers;
  llvm::SmallVector<Run> runs;
  bool wholeRuns = false;
};

/// In elements.
Int strideOf(Thread &thread, mlir::Value view, int axis);

Int skewOf(Thread &thread, sm::SkewOp op);

} // namespace tilec::codegen
