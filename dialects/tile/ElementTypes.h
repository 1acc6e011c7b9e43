//===- ElementTypes.h - The language's element types, in IR ---------------===//
#pragma once

#include "manifest/Value.h"

#include "mlir/IR/Types.h"

namespace tilec::tile {

/// The type of a scalar, or of a tile's elements.
mlir::Type scalarTypeOf(mlir::MLIRContext *context, manifest::ElementType type);

/// The reverse, which takes an integer to be signed. Nothing, if the language has no such type.
std::optional<manifest::ElementType> elementTypeOf(mlir::Type type);

} // namespace tilec::tile
