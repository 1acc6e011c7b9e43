//===- SlowPaths.h - What a scheduled kernel does the slow way, and why ---===//
//
// Only `tilec explain` runs this. It reads what the passes left, and changes
// nothing. Each finding is a remark in a user's words: what is slow, `because` of
// what, and after a semicolon the remedy, if there is one.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Signature.h"
#include "passes/analysis/Access.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::explain {

struct Cause {
  std::string reason;
  std::string remedy;
  bool remedyIsForKernels = false; ///< It changes tiles or subscripts, which a func leaves open.
};

/// Whether neighbours along `axis` may differ in `tile`. With `pastEdges`, what follows from
/// coordinates alone does not count: such a mask usually cuts one vector of a row.
bool variesAlong(mlir::Value tile, int axis, bool pastEdges);

class SlowPaths {
public:
  /// Messages name tensors as `signature` does, where an empty name is a func's temporary.
  SlowPaths(const manifest::Signature &signature, bool isDerived)
      : signature(signature), isDerived(isDerived) {}

  void find(mlir::func::FuncOp kernel) const;

private:
  // Products.cpp
  void checkProduct(mlir::Operation *product) const;
  void checkOperand(mlir::Value operand, bool takesTensorCores) const;
  void checkDriverCall(mlir::Operation *op) const;
  void checkCopy(sm::CopyOp copy) const;
  void checkRing(sm::ReceiveOp receive) const;
  Cause whyThroughRegisters(tile::LoadOp load, bool computes) const;
  // Accesses.cpp
  void checkVectors(mlir::Operation *op, mlir::Value mask) const;
  void checkAtomic(tile::AtomicOp atomic) const;
  /// Whether `op` loads a tile only to store it in one of a func's temporaries.
  bool isAligningCopy(mlir::Operation *op) const;
  Cause whyNoVectors(const Access &access) const;
  // Capacity.cpp
  void checkRegisters(mlir::func::FuncOp kernel) const;
  void checkExchange(mlir::Operation *op) const;

  void report(mlir::Location location, const llvm::Twine &what, const Cause &cause) const;
  const manifest::Argument &argumentBehind(mlir::Value view) const;
  std::string nameOf(mlir::Value view) const;
  /// Whether `op` is in a loop of the program's own.
  static bool isInLoop(mlir::Operation *op);

  const manifest::Signature &signature;
  bool isDerived;
};

} // namespace tilec::explain
