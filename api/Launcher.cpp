//===- Launcher.cpp - Launches a plan with the values of tile.h -----------===//
#include "api/Launcher.h"

#include "api/Values.h"

#include <algorithm>

namespace tilec::api {
namespace {

constexpr std::size_t maxSlots = 256;

/// All that a launch reads of its arguments, with the addresses apart.
class Summary {
public:
  /// Fails if the arguments are malformed, or very many.
  bool take(const TileValue *values, std::size_t count) {
    bool whole = values && count <= addresses.size();
    for (std::size_t i = 0; whole && i < count; ++i)
      whole = take(values[i], i);
    return whole;
  }
  std::string_view key() const {
    return {reinterpret_cast<const char *>(words.data()), size * sizeof(words[0])};
  }

  std::array<driver::Address, 64> addresses;

private:
  bool take(const TileValue &value, std::size_t place) {
    driver::Address &address = addresses[place] = 0;
    const TileTensor *tensor = value.kind == TILE_VALUE_TENSOR ? value.as.tensor : nullptr;
    std::size_t rank = tensor ? std::uint32_t(tensor->rank) : 0;
    if (size + 3 + 2 * rank > words.size() || (rank > 0 && !tensor->shape))
      return false;
    words[size++] = value.kind | std::uint64_t{tensor && tensor->strides} << 32 | rank << 33;
    if (!tensor) {
      words[size++] = value.kind == TILE_VALUE_NONE ? 0 : value.as.natural;
      return value.kind != TILE_VALUE_TENSOR;
    }
    auto [code, bits, lanes] = tensor->type;
    words[size++] =
        code | bits << 8 | std::uint64_t{lanes} << 16 | std::uint64_t(tensor->deviceType) << 32;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      words[size++] = tensor->shape[axis];
      if (tensor->strides)
        words[size++] = tensor->strides[axis];
    }
    address = reinterpret_cast<driver::Address>(tensor->data) + tensor->byteOffset;
    words[size++] = address % 16 | (std::ranges::find(addresses, address) - addresses.begin()) << 4;
    return true;
  }

  std::array<std::uint64_t, 512> words;
  std::size_t size = 0;
};

} // namespace

Status Launcher::launch(const TileValue *values, std::size_t count, driver::Address workspace,
                        driver::Stream stream) {
  Summary summary;
  std::shared_ptr<Slot> slot;
  std::unique_lock<std::mutex> lock;
  if (plan.device->isGpu() && summary.take(values, count)) {
    slot = slotFor(summary.key());
    // The driver may hold up another thread's launch, and this one must not wait for that.
    lock = std::unique_lock(slot->inUse, std::try_to_lock);
  }
  std::unique_ptr<core::Replay> replay = lock ? std::move(slot->replay) : nullptr;
  if (!replay || !replay->move(summary.addresses, workspace, stream)) {
    auto operands = readOperands(values, count, namesOf(plan.instance->signature.arguments));
    TILE_TRY(operands);
    Expected<const core::Launchable *> chosen = plan.choose(*operands);
    TILE_TRY(chosen);
    if (!lock)
      return (*chosen)->launch(*operands, workspace, stream);
    auto recorded = core::Replay::record(**chosen, std::move(*operands), workspace, stream);
    TILE_TRY(recorded);
    replay = std::move(*recorded);
  }
  slot->replay = std::move(replay);
  return slot->replay->run(stream);
}

std::shared_ptr<Launcher::Slot> Launcher::slotFor(std::string_view key) {
  std::lock_guard lock(mutex);
  if (auto found = slots.find(key); found != slots.end())
    return found->second;
  if (slots.size() == maxSlots)
    slots.clear();
  return slots.emplace(key, std::make_shared<Slot>()).first->second;
}

} // namespace tilec::api
