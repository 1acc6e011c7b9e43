//===- LowerScans.h - The part of `sm-lower-exchanges` that splits scans --===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

/// On a `tile.scan`: it starts afresh after each span of this many elements.
constexpr llvm::StringLiteral scanSpanName = "sm.span";

/// Rewrites `scan` into scans that stay within warps, and conversions and gathers between them.
void lowerScan(tile::ScanOp scan);

/// The longest run along `axis`, from a multiple of its length, that each warp holds whole.
int64_t warpSpanOf(mlir::Value tile, int axis);

/// The element at `place` in each such span. It takes no shared memory.
mlir::Value pickFromSpans(mlir::ImplicitLocOpBuilder &b, mlir::Value tile, int axis, int64_t place);

} // namespace tilec
