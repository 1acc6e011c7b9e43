//===- Replays.cpp - A plan's recent launches, ready to be made again -----===//
#include "runtime/api/Replays.h"

#include <cstring>

namespace tilec::api {

constexpr std::size_t capacity = 256;

Replays::Key::Key(const TileValue *values, std::size_t count, const void *workspace) {
  bool whole = add(static_cast<const void *>(&workspace), sizeof(workspace));
  for (std::size_t i = 0; whole && i < count; ++i)
    whole = values && add(values[i]);
  size = whole ? size : 0;
}

bool Replays::Key::add(const TileValue &value) {
  if (value.kind != TILE_VALUE_TENSOR) {
    std::array<std::int64_t, 2> words{value.kind,
                                      value.kind == TILE_VALUE_NONE ? 0 : value.as.integer};
    return add(words.data(), sizeof(words));
  }
  const TileTensor *tensor = value.as.tensor;
  if (!tensor || tensor->rank < 0 || (tensor->rank > 0 && !tensor->shape))
    return false;
  auto [code, bits, lanes] = tensor->type;
  std::array<std::uint64_t, 3> words{
      value.kind | (tensor->strides ? 1U << 8 : 0) | std::uint64_t(tensor->rank) << 32,
      code | bits << 8 | std::uint64_t{lanes} << 16 | std::uint64_t(tensor->deviceType) << 32,
      reinterpret_cast<std::uint64_t>(tensor->data) + tensor->byteOffset};
  std::size_t bytes = tensor->rank * sizeof(std::int64_t);
  return add(words.data(), sizeof(words)) && add(tensor->shape, bytes) &&
         add(tensor->strides, tensor->strides ? bytes : 0);
}

bool Replays::Key::add(const void *data, std::size_t count) {
  if (count > storage.size() - size)
    return false;
  if (count > 0)
    std::memcpy(storage.data() + size, data, count);
  size += count;
  return true;
}

Replays::Launches Replays::find(const Key &key) {
  std::lock_guard lock(mutex);
  auto found = table.find(key.bytes());
  return found == table.end() ? nullptr : found->second;
}

Replays::Launches Replays::keep(const Key &key, std::vector<core::Packed> launches) {
  auto shared = std::make_shared<const std::vector<core::Packed>>(std::move(launches));
  std::lock_guard lock(mutex);
  if (table.size() == capacity)
    table.clear();
  if (!key.bytes().empty())
    table.emplace(key.bytes(), shared);
  return shared;
}

} // namespace tilec::api
