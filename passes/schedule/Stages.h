//===- Stages.h - Which ops of a loop run an iteration late ---------------===//
//
// Where arithmetic makes a product's left operand, the tensor cores would idle
// meanwhile. If that product only accumulates, nothing else in the loop needs it, so
// it can run an iteration late, under the next one's arithmetic:
//
//   for { s = q @ k; p = f(s); acc = acc * r + p @ v }
//
//     early  s = q @ k; p = f(s)      leading  q @ k
//     late   acc = acc * r + p @ v    passed   p, r
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Remarks.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <variant>

namespace tilec {

/// On what leads to arithmetic on a product's result: the first of the products that an iteration
/// starts together, or a loop that leaves its products in flight.
constexpr llvm::StringLiteral leadsName = "sm.leads";

struct Stages {
  mlir::scf::ForOp loop;
  /// It holds the products: the loop's body, or an arm of a branch that skips iterations.
  mlir::Block *block = nullptr;

  struct Accumulator {
    unsigned carried; ///< Its place among the loop's values.
    mlir::Value sum;  ///< What `block` hands on.
  };
  llvm::SmallVector<Accumulator> accumulators;
  llvm::SetVector<mlir::Operation *> late;
  /// Broadcasts that the late ops need. They are made again, so that only their sources are passed.
  llvm::SetVector<mlir::Operation *> repeated;
  llvm::SetVector<mlir::Value> passed; ///< From the early ops of an iteration to its late ones.
  /// The early products that need no other's result. The late ones start right after them.
  llvm::SmallVector<sm::WgmmaOp> leading;
};

/// A `Cause` with no reason means that another pass has given it.
std::variant<Stages, Cause> assignStages(mlir::scf::ForOp loop,
                                         llvm::ArrayRef<sm::WgmmaOp> products);

/// Rewrites the loop, with its first iteration's early ops before it and its last one's late ops
/// after it. Each product is still waited for at once.
void expand(Stages &stages);

/// The conversion that writes the registers of `operand`, if one does. It has to wait until the
/// product of the iteration before has read them.
mlir::Operation *lastStepOf(mlir::Value operand);

/// Whether a product may read `buffer` while the next iteration runs: the loop does not write it,
/// or it comes from a ring with another stage.
bool outlastsIteration(mlir::Value buffer, mlir::scf::ForOp loop);

/// The wait for a product that no pass has moved yet.
inline sm::WaitOp waitOf(sm::WgmmaOp product) {
  return mlir::cast<sm::WaitOp>(*product->user_begin());
}

} // namespace tilec
