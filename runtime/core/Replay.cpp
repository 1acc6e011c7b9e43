//===- Replay.cpp - A plan's launches, kept for the next call -------------===//
#include "runtime/core/Replay.h"

#include "runtime/core/Overlap.h"

#include <utility>

namespace tilec::core {

Expected<std::unique_ptr<Replay>> Replay::record(const Launchable &plan,
                                                 std::vector<Operand> operands,
                                                 driver::Address workspace, driver::Stream stream) {
  std::unique_ptr<Replay> replay(new Replay(plan, std::move(operands), workspace));
  Expected<Call> call = plan.instance->check(*plan.device, replay->operands, stream);
  TILE_TRY(call);
  replay->call = std::move(*call);
  Expected<Ready> ready = plan.makeReady(replay->call, workspace, stream);
  TILE_TRY(ready);
  replay->ready = std::move(*ready);
  replay->launches.resize(replay->ready.jobs.size());
  TILE_TRY(replay->pack());
  return replay;
}

bool Replay::move(std::span<const driver::Address> addresses, driver::Address to,
                  driver::Stream stream) {
  bool moved = std::exchange(workspace, to) != to;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    auto *tensor = std::get_if<Tensor>(&operands[i]);
    if (!tensor || tensor->data == addresses[i])
      continue;
    moved = true;
    tensor->data = addresses[i];
    if (tensor->empty())
      continue;
    if (tensor->data == 0)
      return false;
    if (allocations[i].holds(*tensor))
      continue;
    Expected<AddressRange> found =
        plan.device->checkPointer(plan.instance->signature.arguments[i].name, *tensor, stream);
    if (!found)
      return false;
    allocations[i] = *found;
  }
  if (!moved)
    return true;
  if (!checkOverlap(plan.instance->signature, call.arguments) ||
      !plan.admits(call, workspace, stream))
    return false;
  ready.aim(call, workspace);
  return static_cast<bool>(pack());
}

Status Replay::run(driver::Stream stream) const {
  for (const Packed &launch : launches)
    TILE_TRY(launch.run(stream));
  return {};
}

Status Replay::pack() {
  for (std::size_t i = 0; i < launches.size(); ++i)
    TILE_TRY(ready.jobs[i].executable->pack(*ready.jobs[i].call, launches[i]));
  return {};
}

} // namespace tilec::core
