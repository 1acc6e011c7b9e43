//===- Dlpack.h - Element types as the public API numbers them ------------===//
#pragma once

#include "api/include/tile/tile.h"
#include "manifest/Value.h"

namespace tilec::manifest {

inline TileType toDlpack(ElementType type) {
  TileTypeCode code = type == ElementType::Bool     ? TILE_TYPE_BOOL
                      : type == ElementType::BF16   ? TILE_TYPE_BFLOAT
                      : type == ElementType::F8E4M3 ? TILE_TYPE_F8E4M3
                      : type == ElementType::F8E5M2 ? TILE_TYPE_F8E5M2
                      : isFloat(type)               ? TILE_TYPE_FLOAT
                      : isSigned(type)              ? TILE_TYPE_INT
                                                    : TILE_TYPE_UINT;
  return {std::uint8_t(code), std::uint8_t(8 * bytesOf(type)), 1};
}

inline std::optional<ElementType> fromDlpack(TileType type) {
  for (int i = int(ElementType::F64); i >= 0; --i)
    if (TileType each = toDlpack(ElementType(i));
        each.code == type.code && each.bits == type.bits && each.lanes == type.lanes)
      return ElementType(i);
  return std::nullopt;
}

} // namespace tilec::manifest
