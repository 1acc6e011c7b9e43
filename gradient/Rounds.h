//===- Rounds.h - The gradient of a `parallel` loop -----------------------===//
//
// It is another such loop, in which each round goes back over its own ops. Gradients
// enter and leave it through memory:
//
//   for b { y[lo:hi] = f(x[lo:hi], w) }
//     =>  dx, dw = 0, 0;  for b { dx[lo:hi], g = f'(dy[lo:hi]); atomic_add(dw, g) }
//
// No round touches what another writes, and so the same holds of their gradients.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "gradient/Memory.h"
#include "gradient/Slices.h"
#include "gradient/Temporary.h"

namespace tilec::gradient {

class Rounds {
public:
  /// Opens the backward loop, and moves `builder` into it.
  Rounds(mlir::ImplicitLocOpBuilder &builder, Memory &memory, tile::ParallelOp forward);

  bool isOuter(mlir::Value value) const {
    return value.getParentRegion() != &forward->getRegion(0);
  }
  /// The sum of `gradient` over all rounds, as a value after the loop.
  Var total(Var gradient);

  /// As in `Memory`.
  void load(tile::LoadOp op, Var gradient);
  template <typename Op>
  Var write(Op op);

  /// Moves the builder back.
  void finish();

  /// Emits `make` after the loop.
  auto afterwards(auto make) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.restoreInsertionPoint(end);
    return make();
  }

private:
  auto beforehand(auto make) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(backward);
    return make();
  }
  /// The view of its gradient that `view` is of a tensor, if that gradient is kept in memory.
  mlir::Value gradientViewOf(mlir::Value view);

  mlir::ImplicitLocOpBuilder &builder;
  Memory &memory;
  tile::ParallelOp forward, backward;
  mlir::OpBuilder::InsertPoint end;
  Slices slices;
  /// The gradients that change within a round, by tensor.
  std::map<int, Temporary> kept;
  llvm::SmallVector<int> overwritten;
};

} // namespace tilec::gradient
