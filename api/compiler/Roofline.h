//===- Roofline.h - The most that a GPU can compute and move --------------===//
#pragma once

#include "explain/report/Work.h"
#include "runtime/core/Device.h"

namespace tilec::api {

struct Roofs {
  double operations, bytes; ///< In a second.
};

/// As `tile_device_property`, or 0 if the driver does not say.
std::int64_t propertyOf(const core::Device &gpu, const char *name);

/// For this mix of `operations`, at the GPU's highest clocks. An error says why they are not known.
Expected<Roofs> roofsOf(const core::Device &gpu, const report::Work::ByType &operations);

} // namespace tilec::api
