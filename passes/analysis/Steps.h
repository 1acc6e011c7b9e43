//===- Steps.h - Stride, divisibility and constancy -----------------------===//
//
// One analysis says how a value moves along an axis of its tile. With
// `start` a multiple of 64, and `cols = start + arange(64)`:
//
//                   stride  run    divisor
//   cols            1       whole  64       one window
//   cols % 16       1       16     16       windows of 16
//   cols // 16      0       16     1        constant for 16 elements at a time
//   table[that]     0       16     1        and so is what it reads
//
// Few values are asked about, in IR that is being rewritten, so it walks back from
// each rather than solve the whole kernel.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace tilec {

struct Steps {
  static constexpr int64_t whole = int64_t{1} << 30;

  /// The axis is cut into runs. Within each, neighbours differ by `stride`, wrapping as they do.
  int64_t stride = 0;
  int64_t run = 1;     ///< A power of two, or `whole` for the entire axis.
  int64_t divisor = 1; ///< A power of two, at most `whole`, that divides the first of each run.

  /// How far neighbours are likely to differ. It looks past what proofs cannot, such as a loop.
  enum Likely { None, One, Far } likely = Far;
  /// Whether it may change along the axis other than by a formula of the coordinates.
  bool followsData = true;

  /// The same facts, of runs no longer than `length`.
  Steps inRunsOf(int64_t length) const;
  /// The length of the runs in which it does not change.
  int64_t constancy() const { return stride ? 1 : run; }
  bool isConstant() const { return constancy() == whole; }
};

/// Remembers its answers, so values must not be erased while it lives.
class StepAnalysis {
public:
  /// Along axis -1 nothing moves, so `divisor` then divides every element.
  Steps along(mlir::Value value, int axis);

private:
  Steps infer(mlir::Value value, int axis);
  Steps ofControlFlow(mlir::Value value, int axis);
  Steps ofElementwise(mlir::Operation *op, int axis);
  int64_t divisorOfSum(mlir::Value sum);

  llvm::DenseMap<std::pair<mlir::Value, int>, Steps> known;
  int depth = 0;
};

inline Steps stepsOf(mlir::Value value, int axis) { return StepAnalysis().along(value, axis); }

/// A power of two, at most 2^30, that always divides the integer `value`.
inline int64_t alignmentOf(mlir::Value value) { return stepsOf(value, -1).divisor; }

/// The largest power of two, at most 2^30, that divides `number`.
inline int64_t powerOfTwoIn(uint64_t number) {
  return int64_t{1} << llvm::countr_zero(number | Steps::whole);
}

} // namespace tilec
