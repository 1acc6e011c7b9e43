//===- SmDialect.h - What a multiprocessor does ---------------------------===//
#pragma once

#include "dialects/sm/Layout.h"
#include "dialects/tile/TileDialect.h"
#include "target/Target.h"

#include "mlir/Interfaces/InferTypeOpInterface.h"

#include "dialects/sm/SmDialect.h.inc"
#include "dialects/sm/SmEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/sm/SmAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/sm/SmTypes.h.inc"

namespace tilec::sm {
/// The type of a buffer, or of each of a channel's.
BufferType bufferIn(mlir::Type place);
} // namespace tilec::sm

#define GET_OP_CLASSES
#include "dialects/sm/SmOps.h.inc"

namespace tilec::sm {

/// A kernel's attributes: its target, the warps that hold tiles, the blocks that they are spread
/// over, and each one's shared memory.
constexpr llvm::StringLiteral archName = "sm.arch";
constexpr llvm::StringLiteral warpsName = "sm.warps";
constexpr llvm::StringLiteral clusterName = "sm.cluster";
constexpr llvm::StringLiteral sharedBytesName = "sm.shared_bytes";

/// The warps that hold tiles, in the kernel that is or holds `op`.
int numWarpsOf(mlir::Operation *op);
/// The blocks that they are spread over.
int clusterOf(mlir::Operation *op);

/// The target of the kernel that is or holds `op`.
const Target &targetOf(mlir::Operation *op);

/// The bytes that an element takes in memory.
int64_t bytesOf(mlir::Type element);

/// The channel that `buffer` was received from, or null.
ChannelOp channelOf(mlir::Value buffer);

/// The layout of a tile that has one.
const Layout &layoutOf(mlir::Type tile);

mlir::RankedTensorType withLayout(mlir::Type tile, const Layout &layout);

} // namespace tilec::sm
