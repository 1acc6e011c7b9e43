//===- Properties.cpp - What a GPU says of itself -------------------------===//
#include "runtime/core/Message.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/cuda/Library.h"

namespace tilec::cuda {

Expected<int> propertyOf(int ordinal, std::string_view name) {
  static constexpr std::pair<std::string_view, CUdevice_attribute> attributes[] = {
      {"major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {"minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {"multiprocessors", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {"clock_khz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
      {"memory_clock_khz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
      {"memory_bus_bits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
      {"l2_bytes", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE}};
  Expected<const Library *> cu = Library::open();
  TILE_TRY(cu);
  for (auto [known, attribute] : attributes) {
    if (known != name)
      continue;
    CUdevice device = 0;
    int value = 0;
    constexpr std::string_view action = "read a property of the GPU";
    TILE_TRY((*cu)->check((*cu)->cuDeviceGet(&device, ordinal), action));
    TILE_TRY((*cu)->check((*cu)->cuDeviceGetAttribute(&value, attribute, device), action));
    return value;
  }
  return core::wrongArgument("a GPU has no property `", name, "`");
}

} // namespace tilec::cuda
