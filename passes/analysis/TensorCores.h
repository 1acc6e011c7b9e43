//===- TensorCores.h - Which products they take ---------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

namespace tilec {

inline bool fitsTensorCores(tile::DotOp dot) {
  mlir::RankedTensorType lhs = dot.getLhs().getType();
  return lhs.getRank() == 2 && (lhs.getElementType().isF16() || lhs.getElementType().isBF16()) &&
         dot.getType().getElementType().isF32();
}

inline llvm::SmallVector<tile::DotOp> tensorCoreProductsOf(mlir::Operation *kernel) {
  llvm::SmallVector<tile::DotOp> products;
  kernel->walk([&](tile::DotOp dot) {
    if (fitsTensorCores(dot))
      products.push_back(dot);
  });
  return products;
}

} // namespace tilec
