//===- Code.cpp - What runs an instance on one device ---------------------===//
#include "runtime/core/Code.h"

#include "runtime/core/Facts.h"
#include "runtime/core/Message.h"
#include "support/Workers.h"

namespace tilec::core {

Status KernelCode::call(const Call &call, driver::Stream stream) {
  if (call.programs == 0)
    return device.run({}, 0, stream);
  Expected<const Executable *> executable = executableFor(call);
  TILE_TRY(executable);
  return device.run(std::array{Job{*executable, &call}}, 0, stream);
}

Expected<Prepared> KernelCode::prepare(const Call &like) {
  Expected<const Executable *> found = executableFor(like);
  TILE_TRY(found);
  auto makeReady = [executable = *found](const Call &call) -> Expected<Ready> {
    if (call.programs == 0)
      return Ready();
    if (std::optional<std::string> fact = findBrokenFact(executable->facts, call))
      return outgrown(*fact);
    return Ready{{{executable, &call}}};
  };
  return Prepared{0, makeReady};
}

Expected<const Executable *> KernelCode::executableFor(const Call &call) {
  Expected<manifest::Facts> facts = chooseFacts(call);
  TILE_TRY(facts);
  if (std::lock_guard lock(mutex); const Executable *found = find(*facts))
    return found;
  Expected<const Executable *> executable = findOrBuild(*facts);
  passOnWarnings(*facts);
  return executable;
}

Expected<std::vector<const Executable *>> KernelCode::executablesFor(std::span<const Need> needs) {
  std::vector<const Executable *> executables;
  std::vector<std::pair<KernelCode *, manifest::Facts>> missing;
  for (auto [kernel, call] : needs) {
    Expected<manifest::Facts> facts = kernel->chooseFacts(*call);
    TILE_TRY(facts);
    std::lock_guard lock(kernel->mutex);
    if (!executables.emplace_back(kernel->find(*facts)) &&
        std::ranges::count(missing, std::pair(kernel, *facts)) == 0)
      missing.emplace_back(kernel, std::move(*facts));
  }
  if (missing.empty())
    return executables;

  std::vector<Expected<const Executable *>> made(missing.size(), Error{});
  Status finished = sideBySide(missing.size(), [&](std::size_t i) {
    made[i] = missing[i].first->findOrBuild(missing[i].second);
  });
  for (const auto &[kernel, facts] : missing)
    kernel->passOnWarnings(facts);
  TILE_TRY(finished);
  for (const Expected<const Executable *> &each : made)
    TILE_TRY(each);
  return executablesFor(needs);
}

const Executable *KernelCode::find(const manifest::Facts &facts) const {
  auto found = std::ranges::find(built, facts, &Executable::facts);
  return found == built.end() ? nullptr : found->get();
}

Expected<const Executable *> KernelCode::findOrBuild(const manifest::Facts &facts) {
  std::lock_guard lock(mutex);
  if (const Executable *found = find(facts))
    return found;
  auto executable = build(facts);
  TILE_TRY(executable);
  return built.emplace_back(std::move(*executable)).get();
}

Error outgrown(const std::string &assumption) {
  return wrongArgument("this plan assumes that ", assumption,
                       "; prepare another for these arguments");
}

} // namespace tilec::core
