//===- FoldProducts.cpp - Accumulate products in place --------------------===//
//
//   acc + dot(a, b, 0)  =>  dot(a, b, acc)
//
// Skips:    a product with another user, or one outside the sum's block.
// Numerics: the terms are added to `acc` one by one, not as a finished sum.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FOLDPRODUCTS
#include "passes/Passes.h.inc"

namespace {

void foldInto(Operation *sum) {
  for (int side : {1, 0}) {
    auto dot = sum->getOperand(side).getDefiningOp<tile::DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != sum->getBlock() || !isZero(dot.getAcc()))
      continue;
    dot->moveBefore(sum);
    dot.getAccMutable().assign(sum->getOperand(1 - side));
    sum->replaceAllUsesWith(dot);
    sum->erase();
    return;
  }
}

struct FoldProducts : impl::FoldProductsBase<FoldProducts> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<arith::AddFOp, arith::AddIOp>(op))
        foldInto(op);
    });
  }
};

} // namespace
} // namespace tilec
