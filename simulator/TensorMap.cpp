//===- TensorMap.cpp - Checks and encodes a tensor map --------------------===//
#include "simulator/TensorMap.h"

#include "simulator/Fault.h"

#include <cstring>

namespace tilec::sim {

driver::TensorMap encodeTensorMap(const driver::TensorMapSpec &spec) {
  auto require = [](bool holds, const auto &...what) {
    if (!holds)
      throw Fault(text("the driver would refuse this tensor map: ", what...));
  };
  size_t rank = spec.extents.size();
  int element = spec.elementBytes, swizzle = spec.swizzleBytes;
  require(rank >= 1 && rank <= 5, "it has ", rank, " axes, not 1 to 5");
  require(spec.box.size() == rank && spec.strideBytes.size() == rank - 1,
          "its extents, strides and box differ in rank");
  require(element == 1 || element == 2 || element == 4 || element == 8, "no element has ", element,
          " bytes");
  require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128, "no swizzle has ",
          swizzle, " bytes");
  require(spec.base % 16 == 0, "its address ", hex(spec.base), " is not a multiple of 16");

  TensorMapFields fields{};
  fields.mark = TensorMapFields::encoded;
  fields.base = spec.base;
  fields.rank = rank;
  fields.elementBytes = element;
  fields.swizzleBytes = swizzle;
  fields.number = spec.number;
  std::uint64_t boxBytes = element;
  for (size_t axis = 0; axis < rank; ++axis) {
    std::uint64_t extent = spec.extents[axis], box = spec.box[axis];
    std::uint64_t stride = axis ? spec.strideBytes[axis - 1] : element;
    require(extent >= 1 && extent <= 1ULL << 32, "the extent of axis ", axis, " is ", extent,
            ", not 1 to 2^32");
    require(axis == 0 || (stride % 16 == 0 && stride < 1ULL << 40), "the stride of axis ", axis,
            " is ", stride, " bytes, not a multiple of 16 below 2^40");
    require(box >= 1 && box <= 256, "the box has ", box, " on axis ", axis, ", not 1 to 256");
    fields.extents[axis] = extent;
    fields.strideBytes[axis] = stride;
    fields.box[axis] = box;
    boxBytes *= box;
  }
  int rowBytes = fields.box[0] * element;
  require(rowBytes % 16 == 0, "a row of the box has ", rowBytes, " bytes, not a multiple of 16");
  require(!swizzle || rowBytes <= swizzle, "a row of the box has ", rowBytes,
          " bytes, more than the swizzle's ", swizzle);
  require(boxBytes <= 228 * 1024, "the box has ", boxBytes, " bytes, more than shared memory");

  driver::TensorMap map{};
  std::memcpy(map.bytes.data(), &fields, sizeof fields);
  return map;
}

} // namespace tilec::sim
