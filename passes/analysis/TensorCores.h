//===- TensorCores.h - Which products they take ---------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

inline bool fitsTensorCores(tile::DotOp dot) {
  mlir::Type element = dot.getLhs().getType().getElementType();
  return (element.isF16() || element.isBF16()) && dot.getType().getElementType().isF32();
}

/// The products that do not, such as batches, take `mma.sync`.
inline bool fitsWgmma(tile::DotOp dot) {
  return fitsTensorCores(dot) && dot.getType().getRank() == 2 && sm::targetOf(dot).isHopper();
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
