//===- Roofline.cpp - The most that a GPU can compute and move ------------===//
#include "tools/tilec/Roofline.h"

#include "runtime/core/Message.h"

namespace tilec::cli {
namespace {

/// Dense operations in one cycle of one multiprocessor, by compute capability; `f32` and `f64` are
/// without tensor cores. Elsewhere, the rates differ between models of one capability.
const std::map<std::int64_t, report::Work::ByType> rates{
    {80, {{"f16", 2048}, {"bf16", 2048}, {"tf32", 1024}, {"i8", 4096}, {"f32", 128}, {"f64", 64}}},
    {90,
     {{"f16", 4096},
      {"bf16", 4096},
      {"tf32", 2048},
      {"i8", 8192},
      {"e4m3", 8192},
      {"e5m2", 8192},
      {"f32", 256},
      {"f64", 128}}}};

/// Models that are cut down from their architecture, and parts of a GPU.
bool isCutDown(const std::string &model) {
  std::string words = " " + model + " ";
  for (const char *mark : {" H20 ", " H20-", " H800", " MIG ", " CMP "})
    if (words.find(mark) != std::string::npos)
      return true;
  return false;
}

} // namespace

Expected<Roofs> roofsOf(const tile::Device &gpu, const report::Work::ByType &operations) {
  auto property = [&](const char *name) {
    tile::Result<std::int64_t> value = gpu.property(name);
    return value ? *value : 0;
  };
  auto known = rates.find(10 * property("major") + property("minor"));
  double cycles = 1e3 * double(property("clock_khz") * property("multiprocessors"));
  // Memory moves data on both edges of its clock.
  double bytes = 2e3 * double(property("memory_clock_khz") * property("memory_bus_bits")) / 8;
  if (known == rates.end() || isCutDown(gpu.description()) || cycles <= 0 || bytes <= 0)
    return core::wrongArgument("the peaks of this GPU are not known");
  double total = 0, seconds = 0;
  for (const auto &[type, count] : operations) {
    auto rate = known->second.find(type);
    if (rate == known->second.end())
      return core::wrongArgument("this GPU's peak for `", type, "` is not known");
    total += count;
    seconds += count / (rate->second * cycles);
  }
  return Roofs{total > 0 ? total / seconds : 0, bytes};
}

} // namespace tilec::cli
