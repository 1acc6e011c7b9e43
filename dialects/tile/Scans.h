//===- Scans.h - Reuses a scan's `combine` --------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

#include "mlir/IR/Builders.h"

namespace tilec::tile {

/// Names the location of each gather in a scan that is spelled out, for `tilec explain`.
constexpr llvm::StringLiteral scanStepName = "scan step";

/// Applies the scan's `combine` to each element of its operands, which are scalars or tiles of one
/// shape.
llvm::SmallVector<mlir::Value> combine(mlir::ImplicitLocOpBuilder &builder, ScanOp scan,
                                       mlir::ValueRange earlier, mlir::ValueRange later);

/// A scan of `tiles` along `axis`, with the `combine` and direction of `scan`.
ScanOp scanLike(mlir::ImplicitLocOpBuilder &builder, ScanOp scan, mlir::ValueRange tiles, int axis);

} // namespace tilec::tile
