//===- ProductOperand.cpp - Where an operand of a product comes from ------===//
#include "passes/analysis/ProductOperand.h"

#include "passes/analysis/Access.h"

using namespace mlir;

namespace tilec {

tile::LoadOp windowLoadOf(Value tile) {
  auto load = tile.getDefiningOp<tile::LoadOp>();
  return load && !load.getMask() && !load.getOther() && Access(load).isWindow() ? load : nullptr;
}

int contiguousAxisOf(Value tile) {
  int last = tile::shapeOf(tile.getType()).size() - 1;
  tile::LoadOp load = windowLoadOf(tile);
  return load && Access(load).likelyContiguousAxis() == last - 1 ? last - 1 : last;
}

SmallVector<int> transposingOrderOf(Value tile) {
  auto order = llvm::to_vector(llvm::seq<int>(tile::shapeOf(tile.getType()).size()));
  std::swap(order.end()[-2], order.back());
  return order;
}

ProductOperand::ProductOperand(tile::DotOp dot, Side side) : source(dot->getOperand(side)) {
  SmallVector<int> swapped = transposingOrderOf(source);
  tile::PermuteOp permute;
  while ((permute = source.getDefiningOp<tile::PermuteOp>()) &&
         permute.getOrder() == ArrayRef(swapped)) {
    transposed = !transposed;
    source = permute.getSource();
  }
  window = windowLoadOf(source);
  contiguous = contiguousAxisOf(source);
  contracted = dot.getType().getRank() - ((side == Left) != transposed ? 1 : 2);
}

} // namespace tilec
