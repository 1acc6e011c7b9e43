//===- Sweep.h - One walk back from some outputs to some inputs -----------===//
//
// It first goes forwards, to find the *active* values: the floats that depend on an
// input. It then goes backwards. By the time that it reaches an op, the gradients of
// the op's results are complete, and its rule adds to those of its operands.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "gradient/Differentiate.h"
#include "gradient/Rounds.h"

namespace tilec::gradient {

class Sweep {
public:
  Sweep(mlir::ImplicitLocOpBuilder &builder, const RuleEmitter &emitRule)
      : builder(builder), emitRule(emitRule), memory(builder) {}

  /// The gradient of each input, as in `tile.grad`. A sweep runs once.
  Vars run(llvm::ArrayRef<mlir::Operation *> ops, mlir::ValueRange outputs,
           llvm::ArrayRef<Var> seeds, mlir::ValueRange inputs);

  Var operator()(mlir::Value value) const { return {builder, value}; }
  Var gradientOf(mlir::Value value) const { return gradients.lookup(value).sum; }
  /// The use of `value` that all of its gradient has come through, if there is just one.
  mlir::OpOperand *onlySourceOf(mlir::Value value) const { return gradients.lookup(value).source; }
  bool isActive(mlir::Operation *op) const { return activeOps.contains(op); }
  bool isInput(mlir::Value value) const { return llvm::is_contained(variables, value); }
  void add(mlir::Value value, Var gradient, mlir::OpOperand *source = nullptr);
  /// Goes back over `ops`, which are in order.
  void goBack(llvm::ArrayRef<mlir::Operation *> ops);

  mlir::ImplicitLocOpBuilder &builder;
  const RuleEmitter &emitRule;
  Memory memory;
  std::optional<Rounds> rounds; ///< While it goes back over the body of a loop.

private:
  struct Gradient {
    Var sum;
    mlir::OpOperand *source = nullptr;
  };

  void findActive(llvm::ArrayRef<mlir::Operation *> ops, mlir::ValueRange outputs);

  mlir::ValueRange variables;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseSet<mlir::Operation *> activeOps;
  llvm::DenseMap<mlir::Value, Gradient> gradients;
};

/// What an op passes back to each of its operands. Those that are left out get nothing.
using Rule = std::function<Vars(Sweep &, mlir::Operation *)>;
/// Null if none is known, and empty for an op that passes nothing back.
const Rule *ruleFor(llvm::StringRef name);

Vars scanRule(Sweep &sweep, tile::ScanOp op);

} // namespace tilec::gradient
