//===- CudaDevice.h - A GPU as a device -----------------------------------===//
#pragma once

#include "runtime/core/Device.h"

namespace tilec::cuda {

/// The GPU that `cuda` or `cuda:N` names.
std::optional<int> ordinalIn(std::string_view name);

/// There is one object for each GPU, and it never releases the primary context.
Expected<std::shared_ptr<core::Device>> openDevice(int ordinal);

/// One of those that `tile_device_property` lists.
Expected<int> propertyOf(int ordinal, std::string_view name);

/// The GPU that `stream` belongs to. A default stream with no current context is on GPU 0.
Expected<std::shared_ptr<core::Device>> deviceOf(driver::Stream stream);

} // namespace tilec::cuda
