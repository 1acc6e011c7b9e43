//===- Module.cpp - From a file down to a launch --------------------------===//
#include "runtime/core/Module.h"

#include "runtime/core/Facts.h"
#include "runtime/core/Message.h"

#include <algorithm>

namespace tilec::core {
namespace {

Expected<Call> check(const Instance &instance, const Device &device, Operands operands) {
  Expected<Call> call = bind(instance.signature, operands);
  TILE_TRY(call);
  for (const BoundArgument &argument : call->arguments)
    if (argument.tensor && !argument.tensor->empty())
      TILE_TRY(device.checkPointer(argument.declared->name, *argument.tensor));
  return call;
}

} // namespace

Status Plan::launch(Operands operands, driver::Stream stream) const {
  Expected<Call> call = check(*instance, *device, operands);
  TILE_TRY(call);
  if (call->programs == 0)
    return {};
  if (std::optional<std::string> fact = findBrokenFact(executable->facts, *call))
    return wrongArgument("this plan assumes that ", *fact, "; prepare another for these arguments");
  return device->run(*executable, *call, stream);
}

Expected<Plan> Instance::prepare(const std::shared_ptr<Device> &device, Operands operands) {
  Expected<Call> call = check(*this, *device, operands);
  TILE_TRY(call);
  auto executable = executableFor(device, *call);
  TILE_TRY(executable);
  return Plan{shared_from_this(), device, *executable};
}

Status Instance::call(const std::shared_ptr<Device> &device, Operands operands,
                      driver::Stream stream) {
  Expected<Call> call = check(*this, *device, operands);
  TILE_TRY(call);
  if (call->programs == 0)
    return {};
  auto executable = executableFor(device, *call);
  TILE_TRY(executable);
  return device->run(**executable, *call, stream);
}

Expected<std::shared_ptr<Executable>> Instance::executableFor(const std::shared_ptr<Device> &device,
                                                              const Call &call) {
  driver::Driver *driver = device->driver();
  Expected<manifest::Facts> facts = driver ? chooseFacts(call) : manifest::Facts();
  TILE_TRY(facts);
  std::lock_guard lock(mutex);
  for (const Built &each : built)
    if (each.device == device && each.executable->facts == *facts)
      return each.executable;
  auto executable = driver ? build(*driver, *facts) : buildForInterpreter();
  if (executable)
    built.push_back({device, *executable});
  return executable;
}

Expected<std::size_t> Module::find(const char *name) const {
  if (entryNames.empty())
    return Error{ErrorCode::Program, concat("`", fileName, "` has no kernel")};
  if (!name && entryNames.size() > 1)
    return wrongArgument("`", fileName, "` has several entries; name one of ", listOf(entryNames));
  auto found = name ? std::ranges::find(entryNames, name) : entryNames.begin();
  if (found == entryNames.end())
    return wrongArgument("`", fileName, "` has no entry `", name, "`; it has ", listOf(entryNames));
  return std::size_t(found - entryNames.begin());
}

} // namespace tilec::core
