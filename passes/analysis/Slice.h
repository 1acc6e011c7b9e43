//===- Slice.h - The part of a kernel that some scalars need --------------===//
//
// Another role runs ahead by working out for itself where and whether it copies. That
// takes the ops behind those scalars, and shells of the loops and branches around
// them, which carry only what is needed:
//
//   for i (acc, page) { copy k[page]; acc += ...; page = links[page] }
//     =>  for i (page) { copy k[page]; page = links[page] }
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace tilec {

class Slice {
public:
  /// Adds what decides how often `op` runs.
  void addControl(mlir::Operation *op);
  /// Adds `op` itself, with that and its scalars.
  void add(mlir::Operation *op);

  /// Whether another thread, running ahead, would get the same values.
  bool isRepeatable() const { return repeatable; }

  bool contains(mlir::Operation *op) const { return ops.contains(op); }

  /// Copies the part of `block` that is in the slice, less its terminator.
  void copy(mlir::Block &block, mlir::OpBuilder b);
  /// The same for one loop or branch.
  void copyShell(mlir::Operation *op, mlir::OpBuilder &b);

private:
  void addShells(mlir::Operation *op);
  void visit(mlir::Value value);
  void drain();

  llvm::DenseSet<mlir::Operation *> ops, shells;
  llvm::DenseSet<mlir::Value> values;
  llvm::SmallVector<mlir::Value> work;
  mlir::IRMapping copies;
  bool repeatable = true;
};

} // namespace tilec
