//===- ProductOperand.cpp - Where an operand of a product comes from ------===//
#include "passes/analysis/ProductOperand.h"

using namespace mlir;

namespace tilec {

int contiguousAxisOf(Value tile) {
  int last = tile::shapeOf(tile.getType()).size() - 1;
  std::optional<Transfer> transfer = Transfer::of(tile);
  return transfer && transfer->contiguous == last - 1 && last > 0 ? last - 1 : last;
}

SmallVector<int> transposingOrderOf(Value tile) {
  auto order = llvm::to_vector(llvm::seq<int>(tile::shapeOf(tile.getType()).size()));
  std::swap(order.end()[-2], order.back());
  return order;
}

Value untransposed(Value tile, bool &transposed) {
  SmallVector<int> swapped = transposingOrderOf(tile);
  tile::PermuteOp permute;
  while ((permute = tile.getDefiningOp<tile::PermuteOp>()) &&
         permute.getOrder() == ArrayRef(swapped)) {
    transposed = !transposed;
    tile = permute.getSource();
  }
  return tile;
}

ProductOperand::ProductOperand(tile::DotOp dot, Side side) {
  source = untransposed(dot->getOperand(side), transposed);
  transfer = Transfer::of(source);
  contiguous = contiguousAxisOf(source);
  contracted = dot.getType().getRank() - ((side == Left) != transposed ? 1 : 2);
}

} // namespace tilec
