//===- LayoutChoice.h - Deciding the layout of every tile -----------------===//
//
// Layouts spread. Tensor-core products fix theirs first. Then the largest access
// to memory that is still open takes the layout that coalesces it, and so on.
// From each such seed, the layout floods through every op that can keep it:
// arithmetic, control flow, rearrangements, and reductions. Where two floods
// meet, one operand has to be converted. A tensor core's layout also floods back
// through any reshape, so that packed weights are unpacked where they are needed.
//
// A large tile that is never loaded or stored, but is a small broadcast, keeps its
// elements in the threads that load them.
//
// Tiles made only of scalars and coordinates take no part. They are recomputed
// in each layout that wants them, which costs less than a conversion. To be reduced,
// one takes the layout of other tiles of its shape, whose rows the result will meet.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

class LayoutChoice {
public:
  explicit LayoutChoice(mlir::func::FuncOp kernel);

  /// Whether `tile` is made afresh for each layout, from operands in the layouts that follow.
  bool isRecomputed(mlir::Value tile) const;

  /// The layout in which `tile`, which is not recomputed, is made.
  sm::Layout madeIn(mlir::Value tile) const;

  /// The layout in which an op that is not recomputed needs `operand`.
  sm::Layout neededBy(mlir::OpOperand &operand) const;

  /// The layout of the operands of `op`, which is recomputed, that gives `result`.
  static sm::Layout operandLayout(mlir::Operation *op, const sm::Layout &result);

private:
  void tie(mlir::Operation *op);
  void seed(mlir::func::FuncOp kernel);
  void choose(mlir::Value tile, const sm::Layout &layout);
  void flood(bool crossesReshapes);
  sm::Layout chosenFor(mlir::Value tile) const;
  sm::Layout coalesced(mlir::Operation *access) const;
  std::optional<sm::Layout> asLoaded(mlir::Value tile) const;
  sm::Layout forAccess(mlir::Operation *access, const sm::Layout &wanted) const;
  mlir::Value leaderOf(mlir::Value tile) const;

  int numWarps;
  /// The tiles that take no part, each with the depth of the ops that make it.
  llvm::DenseMap<mlir::Value, int> free;
  /// A region's argument that must match a result of its op, and that result.
  llvm::DenseMap<mlir::Value, mlir::Value> leaders;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> followers;
  /// An operand that must arrive in the layout of some tile, and that tile.
  llvm::DenseMap<mlir::OpOperand *, mlir::Value> targets;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> neighbours;
  llvm::DenseMap<mlir::Value, sm::Layout> chosen;
  llvm::DenseMap<llvm::ArrayRef<int64_t>, sm::Layout> firstOfShape;
  llvm::SmallVector<mlir::Value> frontier;
};

} // namespace tilec
