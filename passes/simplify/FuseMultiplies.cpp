//===- FuseMultiplies.cpp - Fuse multiplications into additions -----------===//
//
//   a * b + c  =>  fma(a, b, c)
//
// Requires: the product has the flag `contract`; see dialects/tile/Rounding.h. Then
//           it is always fused, across a broadcast too, so that copies of the sum agree.
// Numerics: one rounding for two.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Rounding.h"
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FUSEMULTIPLIES
#include "passes/Passes.h.inc"

namespace {

/// The two factors of `value`, each with its shape, if it is a product that may be fused.
SmallVector<Value, 2> factorsOf(OpBuilder &b, Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MulFOp>(op) && tile::hasFlag(op, arith::FastMathFlags::contract))
    return op->getOperands();
  if (!op || !(isa<tile::SplatOp>(op) || sourceAxesOf(op)))
    return {};
  return llvm::map_to_vector<2>(factorsOf(b, op->getOperand(0)), [&](Value factor) -> Value {
    Operation *copy = b.clone(*op);
    copy->setOperand(0, factor);
    return copy->getResult(0);
  });
}

void fuse(Operation *sum) {
  ImplicitLocOpBuilder b(sum->getLoc(), sum);
  for (int side : {0, 1}) {
    SmallVector<Value, 2> factors = factorsOf(b, sum->getOperand(side));
    if (factors.empty())
      continue;
    Value addend = sum->getOperand(1 - side);
    if (Value &negated = side ? factors[0] : addend; isa<arith::SubFOp>(sum))
      negated = arith::NegFOp::create(b, negated);
    sum->replaceAllUsesWith(math::FmaOp::create(b, factors[0], factors[1], addend));
    return sum->erase();
  }
}

struct FuseMultiplies : impl::FuseMultipliesBase<FuseMultiplies> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<arith::AddFOp, arith::SubFOp>(op))
        fuse(op);
    });
  }
};

} // namespace
} // namespace tilec
