//===- Targets.cpp - Which code a GPU gets --------------------------------===//
#include "runtime/core/Targets.h"

#include "runtime/core/Message.h"

#include <algorithm>

namespace tilec::core {
namespace {

constexpr int oldestCapability = 80;

std::string describe(const driver::Properties &gpu) {
  return concat("the GPU, ", gpu.name, ", has compute capability ", gpu.computeCapability / 10, ".",
                gpu.computeCapability % 10);
}

} // namespace

Expected<const sm::Target *> targetNamed(std::string_view arch) {
  if (const sm::Target *target = sm::findTarget(arch))
    return target;
  std::vector<std::string_view> names;
  for (const sm::Target &target : sm::targets)
    names.push_back(target.name);
  return wrongArgument("there is no target `", arch, "`; there are ", listOf(names));
}

Expected<std::vector<const sm::Target *>> targetsNamed(std::string_view list) {
  std::vector<const sm::Target *> targets;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = list.find(',', start);
    Expected<const sm::Target *> target = targetNamed(list.substr(start, end - start));
    TILE_TRY(target);
    if (std::ranges::count(targets, *target) == 0)
      targets.push_back(*target);
  }
  return targets;
}

Expected<const sm::Target *> targetFor(const driver::Properties &gpu, std::string_view arch) {
  if (gpu.computeCapability < oldestCapability)
    return Error{ErrorCode::NoDevice, describe(gpu) + ", but Tile needs 8.0 (Ampere) or later"};
  std::vector<const sm::Target *> all;
  for (const sm::Target &target : sm::targets)
    all.push_back(&target);
  auto allowed = arch.empty() ? all : targetsNamed(arch);
  TILE_TRY(allowed);
  // A GPU that is newer than this release gets the most shared memory that it has.
  auto merit = [&](const sm::Target *each) {
    const sm::Target &target = *each;
    bool fits = target.sharedBytes <= gpu.sharedBytesPerBlock;
    return std::tuple(understands(gpu, target), fits, target.capability == gpu.computeCapability,
                      fits ? target.sharedBytes : -target.sharedBytes);
  };
  const sm::Target *best = *std::ranges::max_element(*allowed, {}, merit);
  if (!understands(gpu, *best))
    return wrongArgument(describe(gpu), ", and cannot run code for `", arch, "`");
  return best;
}

bool understands(const driver::Properties &gpu, const sm::Target &target) {
  return target.code.runsOnLaterGpus ? gpu.computeCapability >= oldestCapability
                                     : gpu.computeCapability == target.capability;
}

} // namespace tilec::core
