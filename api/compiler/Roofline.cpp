//===- Roofline.cpp - The most that a GPU can compute and move ------------===//
#include "api/compiler/Roofline.h"

#include "runtime/core/Message.h"
#include "runtime/cuda/CudaDevice.h"
#include "target/Target.h"

#include <algorithm>

namespace tilec::api {
namespace {

/// Operations on `type` in one cycle of one multiprocessor, or 0 if that is not known.
int rateOf(const sm::Peaks &peaks, const std::string &type) {
  const std::map<std::string, int> rates{{"f16", peaks.tensor},
                                         {"bf16", peaks.tensor},
                                         {"tf32", peaks.tensor / 2},
                                         {"i8", peaks.tensor * 2},
                                         {"e4m3", peaks.hasF8 * peaks.tensor * 2},
                                         {"e5m2", peaks.hasF8 * peaks.tensor * 2},
                                         {"f32", peaks.f32},
                                         {"f64", peaks.f64}};
  return rates.contains(type) ? rates.at(type) : 0;
}

/// Models that are cut down from their architecture, and parts of a GPU.
bool isCutDown(const std::string &model) {
  std::string words = " " + model + " ";
  for (const char *mark : {" H20 ", " H20-", " H800", " MIG ", " CMP "})
    if (words.find(mark) != std::string::npos)
      return true;
  return false;
}

} // namespace

std::int64_t propertyOf(const core::Device &gpu, const char *name) {
  Expected<int> value = cuda::propertyOf(*cuda::ordinalIn(gpu.name), name);
  return value ? *value : 0;
}

Expected<Roofs> roofsOf(const core::Device &gpu, const report::Work::ByType &operations) {
  auto property = [&](const char *name) { return propertyOf(gpu, name); };
  const sm::Target *known = std::ranges::find(
      sm::targets, 10 * property("major") + property("minor"), &sm::Target::capability);
  double cycles = 1e3 * double(property("clock_khz") * property("multiprocessors"));
  // Memory moves data on both edges of its clock.
  double bytes = 2e3 * double(property("memory_clock_khz") * property("memory_bus_bits")) / 8;
  if (known == std::end(sm::targets) || known->peaks.tensor == 0 || isCutDown(gpu.description) ||
      cycles <= 0 || bytes <= 0)
    return core::wrongArgument("the peaks of this GPU are not known");
  double total = 0, seconds = 0;
  for (const auto &[type, count] : operations) {
    int rate = rateOf(known->peaks, type);
    if (rate == 0)
      return core::wrongArgument("this GPU's peak for `", type, "` is not known");
    total += count;
    seconds += count / (rate * cycles);
  }
  return Roofs{total > 0 ? total / seconds : 0, bytes};
}

} // namespace tilec::api
