//===- Access.h - Which elements of a tensor an op touches ----------------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Remarks.h"

namespace tilec {

/// One view of `tile.load`, `tile.store`, `tile.atomic`, `sm.copy`, `sm.prefetch` and `sm.send`.
struct Access {
  explicit Access(mlir::Operation *op);

  /// Whether it is a rectangle: no index is a tile.
  bool isWindow() const;

  /// The tile's axis along which neighbours adjoin in memory, or -1 if none is known to.
  int contiguousAxis() const;

  /// The axis to lay lanes along: the contiguous one, or else the likeliest.
  int likelyContiguousAxis() const;
  /// The tensor's axis whose elements adjoin, or else its last.
  int rowAxis() const;

  /// Whether its vectors are likely, but not known, to be aligned; see SkewRows.cpp.
  bool isSkewed() const;

  /// How many elements along `contiguousAxis` each instruction should move.
  int64_t vectorWidth() const;

  /// Whether it can move 16 bytes at a time to or from a buffer whose contiguous axis is `inner`.
  bool movesInVectors(int inner) const;

  /// Why it cannot move 16 bytes at a time, given that it cannot.
  Cause whyNoVectors() const;

  /// With fewer elements for each thread, vectors would save next to nothing.
  bool isLarge() const;

  /// Whether TMA can move it so.
  bool fitsTma(int inner) const;

  bool isAtomic;
  mlir::Value view;
  mlir::Type element;
  llvm::SmallVector<mlir::Value> indices;
  llvm::SmallVector<int> window; ///< For each axis of the tensor; see `tile.load`.
  llvm::SmallVector<int64_t> shape;
};

} // namespace tilec
