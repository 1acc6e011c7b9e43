//===- Module.cpp - From a file down to a launch --------------------------===//
#include "runtime/core/Module.h"

#include "runtime/core/Message.h"
#include "runtime/core/Overlap.h"

#include <algorithm>

namespace tilec::core {
namespace {

Status checkWorkspace(const Device &device, const Call &call, driver::Address start,
                      std::size_t bytes, driver::Stream stream) {
  if (start == 0 || start % 16 != 0)
    return wrongArgument("this plan needs a workspace of ", bytes,
                         " bytes that starts on a multiple of 16");
  Tensor workspace{start, manifest::ElementType::U8, {std::int64_t(bytes)}, {1}};
  for (const BoundArgument &argument : call.arguments)
    if (argument.tensor && sharing(workspace, *argument.tensor) != Sharing::No)
      return wrongArgument("the workspace overlaps argument `", argument.declared->name, "`");
  TILE_TRY(device.checkPointer("workspace", workspace, stream));
  return {};
}

} // namespace

std::string sizesOf(const Call &call) {
  std::string text;
  for (const BoundArgument &argument : call.arguments) {
    if (!argument.tensor && !isFloat(argument.declared->type))
      text += concat(" ", argument.declared->name, "=", argument.bits);
    for (int axis = 0; argument.tensor && axis < argument.tensor->rank(); ++axis)
      text += concat(axis == 0 ? " " : "x", argument.tensor->shape[axis]);
  }
  return call.disjoint ? text : text + " in place";
}

Expected<const Launchable *> Launchable::choose(Operands operands) const {
  if (!sizes)
    return this;
  Expected<Call> call = bind(instance->signature, operands);
  if (call && sizesOf(*call) == *sizes)
    return this;
  if (general)
    return general.get();
  return call ? outgrown("the sizes are those at which it was tuned") : call.error();
}

std::size_t Launchable::workspaceBytes() const {
  return std::max(prepared.workspaceBytes, general ? general->workspaceBytes() : 0);
}

Status Launchable::launch(Operands operands, driver::Address workspace,
                          driver::Stream stream) const {
  Expected<Call> call = instance->check(*device, operands, stream);
  TILE_TRY(call);
  Expected<Ready> ready = makeReady(*call, workspace, stream);
  TILE_TRY(ready);
  return device->run(ready->jobs, ready->workspaceBytes, stream);
}

Status Launchable::admits(const Call &call, driver::Address workspace,
                          driver::Stream stream) const {
  if (prepared.workspaceBytes == 0)
    return {};
  return checkWorkspace(*device, call, workspace, prepared.workspaceBytes, stream);
}

Expected<Ready> Launchable::makeReady(const Call &call, driver::Address workspace,
                                      driver::Stream stream) const {
  TILE_TRY(admits(call, workspace, stream));
  Expected<Ready> ready = prepared.makeReady(call);
  if (ready)
    ready->aim(call, workspace);
  return ready;
}

Expected<Call> Instance::check(const Device &device, Operands operands, Destination stream) const {
  Expected<Call> call = bind(signature, operands);
  TILE_TRY(call);
  for (const BoundArgument &argument : call->arguments)
    if (argument.tensor && !argument.tensor->empty())
      TILE_TRY(device.checkPointer(argument.declared->name, *argument.tensor, stream));
  return call;
}

Expected<Launchable> Instance::prepare(const std::shared_ptr<Device> &device, Operands operands) {
  Expected<Call> call = check(*device, operands);
  TILE_TRY(call);
  Expected<Code *> code = codeFor(device);
  TILE_TRY(code);
  Expected<Prepared> prepared = (*code)->prepare(*call);
  TILE_TRY(prepared);
  return Launchable{shared_from_this(), device, std::move(*prepared)};
}

Expected<Launchable> Instance::prepareForAnySize(const std::shared_ptr<Device> &device,
                                                 Operands operands) {
  Expected<Launchable> plan = prepare(device, operands);
  if (plan && general) {
    plan->sizes = sizesOf(*bind(signature, operands));
    if (Expected<Launchable> other = general->prepare(device, operands))
      plan->general = std::make_shared<Launchable>(std::move(*other));
  }
  return plan;
}

Status Instance::call(const std::shared_ptr<Device> &device, Operands operands,
                      driver::Stream stream) {
  Expected<Call> call = check(*device, operands, stream);
  TILE_TRY(call);
  Expected<Code *> code = codeFor(device);
  TILE_TRY(code);
  return (*code)->call(*call, stream);
}

Expected<Code *> Instance::codeFor(const std::shared_ptr<Device> &device) {
  std::lock_guard lock(mutex);
  if (auto found = std::ranges::find(built, device, &Built::device); found != built.end())
    return found->code.get();
  Expected<std::shared_ptr<Code>> code = build(*device);
  TILE_TRY(code);
  built.push_back({device, *code});
  return code->get();
}

Expected<std::size_t> Module::find(const char *name) const {
  if (entryNames.empty())
    return Error{ErrorCode::Program, concat("`", fileName, "` has no kernel")};
  if (!name && entryNames.size() > 1 + derivedEntries)
    return wrongArgument("`", fileName, "` has several entries; name one of ", listOf(entryNames));
  auto found = name ? std::ranges::find(entryNames, name) : entryNames.begin();
  if (found == entryNames.end())
    return wrongArgument("`", fileName, "` has no entry `", name, "`; it has ", listOf(entryNames));
  return std::size_t(found - entryNames.begin());
}

} // namespace tilec::core
