//===- Code.cpp - What runs an instance on one device ---------------------===//
#include "runtime/core/Code.h"

#include "runtime/core/Facts.h"
#include "runtime/core/Message.h"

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
  std::lock_guard lock(mutex);
  for (const std::shared_ptr<Executable> &each : built)
    if (each->facts == *facts)
      return each.get();
  auto executable = build(*facts);
  TILE_TRY(executable);
  return built.emplace_back(std::move(*executable)).get();
}

Error outgrown(const std::string &assumption) {
  return wrongArgument("this plan assumes that ", assumption,
                       "; prepare another for these arguments");
}

} // namespace tilec::core
