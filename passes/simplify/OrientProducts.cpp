//===- OrientProducts.cpp - Swap operands to suit the tensor cores --------===//
//
//   dot(load a, load b, acc)  =>  dot(b.T, a.T, acc.T).T
//
// Layouts absorb the accumulator's transpositions. There are two reasons:
//
// - Unless its elements have 16 bits, a right operand must lie along the contracted
//   axis. A left one may lie either way, since it can come from registers.
// - `wgmma` pads the rows to 64, but the columns only to 16.
//
// Skips: a computed operand; and few rows, if some product's result may feed another.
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

bool isBetterSwapped(tile::DotOp dot, bool mayFeedAnother) {
  ProductOperand lhs(dot, ProductOperand::Left), rhs(dot, ProductOperand::Right);
  if (!lhs.transfer || !rhs.transfer)
    return false;
  if (!canTurnOperands(dot) && (lhs.liesAcross() || rhs.liesAcross()))
    return !lhs.liesAcross();
  ArrayRef<int64_t> shape = dot.getType().getShape();
  return !mayFeedAnother && fitsWgmma(dot) && shape[0] <= sm::wgmmaRows / 2 &&
         shape[1] >= sm::wgmmaRows;
}

void swapOperands(tile::DotOp dot) {
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  auto turned = [&](Value value) -> Value {
    SmallVector<int64_t> shape(tile::shapeOf(value.getType()));
    std::swap(shape.end()[-2], shape.back());
    return tile::PermuteOp::create(b, tile::typeOf(shape, getElementTypeOrSelf(value)), value,
                                   transposingOrderOf(value));
  };
  Value left = turned(dot.getRhs()), right = turned(dot.getLhs()), acc = turned(dot.getAcc());
  dot.replaceAllUsesWith(turned(tile::DotOp::create(b, acc.getType(), left, right, acc,
                                                    dot.getFormatAttr(), dot.getPromotes())));
  dot.erase();
}

struct OrientProducts : impl::OrientProductsBase<OrientProducts> {
  void runOnOperation() override {
    SmallVector<tile::DotOp> products = tensorCoreProductsOf(getOperation());
    bool mayFeedAnother = llvm::any_of(products, [](tile::DotOp dot) {
      return !ProductOperand(dot, ProductOperand::Left).transfer;
    });
    for (tile::DotOp dot : products)
      if (isBetterSwapped(dot, mayFeedAnother))
        swapOperands(dot);
  }
};

} // namespace
} // namespace tilec
