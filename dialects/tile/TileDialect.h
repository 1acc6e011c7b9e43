//===- TileDialect.h - What a program means -------------------------------===//
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/tile/TileDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/tile/TileTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/tile/TileOps.h.inc"

namespace tilec::tile {

/// A kernel's attributes, both `i32`: see the dialect's description.
constexpr llvm::StringLiteral numArgumentsName = "tile.num_arguments";
constexpr llvm::StringLiteral gridRankName = "tile.grid_rank";

constexpr size_t maxPrintedValues = 32;
/// The most terms that a `tile.dot` which `promotes` sums in fewer bits.
constexpr int64_t promotionInterval = 128;

/// Whether `extent` stands for one that is known only at launch.
constexpr bool isNamed(int64_t extent) { return extent < 0; }

/// The shape of a tile, with its named extents; empty for a scalar.
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Type type) {
  auto tile = mlir::dyn_cast<mlir::RankedTensorType>(type);
  if (!tile)
    return {};
  auto named = mlir::dyn_cast_if_present<mlir::ArrayAttr>(tile.getEncoding());
  auto extents =
      named && named.size() == 1 ? mlir::dyn_cast<mlir::DenseI64ArrayAttr>(named[0]) : nullptr;
  return extents ? extents.asArrayRef() : tile.getShape();
}

/// The type whose `shapeOf` is `shape`: `element` itself if that is empty.
mlir::Type typeOf(llvm::ArrayRef<int64_t> shape, mlir::Type element);

/// Whether each extent of a ranked tensor is static or named.
bool hasKnownExtents(mlir::Type type);

} // namespace tilec::tile
