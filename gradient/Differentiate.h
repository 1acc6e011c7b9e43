//===- Differentiate.h - Reverse mode -------------------------------------===//
//
// Replaces each `tile.grad` by ops of the same dialect, so the interpreter and
// fusion take a gradient as they do any other formula:
//
//   y = exp(x); grad(y, x, g)   =>   y = exp(x); g * y
//
// Sweep.h goes back over the ops, and Rules.cpp says what each of them passes on.
// Pair.h then cuts a func into a forward and a backward pass.
//
// Numerics: a gradient is in at least `f32`, but is rounded for a product.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

#include "mlir/Pass/Pass.h"

namespace tilec::gradient {

/// Thrown where a gradient cannot be found, by the fault of the program.
struct Obstacle {
  mlir::Location location;
  std::string message;
};

/// Emits the rule of a `tile.redirect`, at `builder`'s place. It takes a gradient for each result
/// and gives one for each argument, in any shape that it broadcasts to. Null stands for zero.
using RuleEmitter = std::function<llvm::SmallVector<mlir::Value>(
    mlir::OpBuilder &builder, tile::RedirectOp op, llvm::ArrayRef<mlir::Value> gradients)>;

/// Leaves no `tile.grad` and no `tile.redirect`. Ops that nothing uses may remain.
void differentiate(tile::FuncOp func, const RuleEmitter &emitRule);

/// Leaves no gradient that adds floats in an order that may vary. It may throw an `Obstacle`.
void makeDeterministic(tile::FuncOp func);

/// Whether it is known what an op of this name passes back, even if that is nothing.
bool hasRule(llvm::StringRef name);

/// `--tile-differentiate`. It knows no `@gradient` rules, which are source text.
std::unique_ptr<mlir::Pass> createDifferentiate();

} // namespace tilec::gradient
