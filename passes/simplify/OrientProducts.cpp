//===- OrientProducts.cpp - Swap operands that tensor cores cannot turn ---===//
//
// Unless its elements have 16 bits, a right operand must lie along the contracted
// axis. A left one may lie either way, since it can come from registers:
//
//   dot(a, load b, acc)  =>  dot(b.T, a.T, acc.T).T,  if b lies across and a does not
//
// Layouts absorb the accumulator's transpositions.
//
// Skips: a computed left operand, which would have to go to shared memory instead.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/ProductOperand.h"
#include "passes/analysis/TensorCores.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ORIENTPRODUCTS
#include "passes/Passes.h.inc"

namespace {

void orient(tile::DotOp dot) {
  ProductOperand lhs(dot, ProductOperand::Left), rhs(dot, ProductOperand::Right);
  if (!fitsTensorCores(dot) || canTurnOperands(dot) || !rhs.liesAcross() || !lhs.window ||
      lhs.liesAcross())
    return;
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  auto turned = [&](Value value) -> Value {
    SmallVector<int64_t> shape(tile::shapeOf(value.getType()));
    std::swap(shape.end()[-2], shape.back());
    return tile::PermuteOp::create(b, tile::typeOf(shape, getElementTypeOrSelf(value)), value,
                                   transposingOrderOf(value));
  };
  Value left = turned(dot.getRhs()), right = turned(dot.getLhs()), acc = turned(dot.getAcc());
  dot.replaceAllUsesWith(
      turned(tile::DotOp::create(b, acc.getType(), left, right, acc, dot.getFormatAttr())));
  dot.erase();
}

struct OrientProducts : impl::OrientProductsBase<OrientProducts> {
  void runOnOperation() override { getOperation().walk(orient); }
};

} // namespace
} // namespace tilec
