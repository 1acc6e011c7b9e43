//===- TensorMap.h - What the simulator keeps in a tensor map's 128 bytes -===//
#pragma once

#include "runtime/driver/Driver.h"

namespace tilec::sim {

struct TensorMapFields {
  static constexpr std::uint64_t encoded = 0x70616d2d6d6973;

  std::uint64_t mark, base;
  std::array<std::uint64_t, 5> extents, strideBytes;
  std::array<std::uint16_t, 5> box;
  std::uint16_t rank, elementBytes, swizzleBytes;
  driver::TensorMapSpec::Number number;
};
static_assert(sizeof(TensorMapFields) <= sizeof(driver::TensorMap));

/// Refuses what `cuTensorMapEncodeTiled` does.
driver::TensorMap encodeTensorMap(const driver::TensorMapSpec &spec);

} // namespace tilec::sim
