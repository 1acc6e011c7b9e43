//===- TensorCores.h - Which products they take ---------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "dialects/sm/TensorCores.h"
#include "dialects/sm/WgmmaPlan.h"

namespace tilec {

inline bool fitsTensorCores(tile::DotOp dot) {
  return sm::takesTensorCores(dot.getLhs().getType().getElementType(),
                              dot.getType().getElementType(), dot.getFormat().has_value());
}

inline int64_t operandBytesOf(tile::DotOp dot) {
  return sm::bytesOf(dot.getLhs().getType().getElementType());
}

/// Whether tensor cores can read the operands across their rows, as well as along them.
inline bool canTurnOperands(tile::DotOp dot) { return operandBytesOf(dot) == 2; }

/// The rest take `mma.sync`: batches, and deep products that padding to whole bands would not fit.
inline bool fitsWgmma(tile::DotOp dot) {
  const sm::Target &target = sm::targetOf(dot);
  if (!fitsTensorCores(dot) || dot.getType().getRank() != 2 || !target.code.hasWgmma)
    return false;
  int64_t lines =
      llvm::alignTo(dot.getType().getDimSize(0), sm::wgmmaRows) + dot.getType().getDimSize(1);
  return operandBytesOf(dot) * lines * dot.getLhs().getType().getDimSize(1) <= target.sharedBytes;
}

inline llvm::SmallVector<tile::DotOp> tensorCoreProductsOf(mlir::Operation *kernel) {
  llvm::SmallVector<tile::DotOp> products;
  kernel->walk([&](tile::DotOp dot) {
    if (fitsTensorCores(dot))
      products.push_back(dot);
  });
  return products;
}

/// A loop of such products waits for memory, not for the tensor cores.
inline bool isThin(sm::WgmmaOp product) {
  return *llvm::min_element(product.getType().getShape()) <= 32;
}

} // namespace tilec
