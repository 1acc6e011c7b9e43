//===- Replays.h - A plan's recent launches, ready to be made again -------===//
#pragma once

#include "runtime/core/Executable.h"

#include <mutex>
#include <tile/tile.h>
#include <unordered_map>

namespace tilec::api {

/// Checking and packing arguments takes about as long as the driver's launch does, and a program
/// tends to pass the same ones again and again. Any thread may call any method.
class Replays {
public:
  using Launches = std::shared_ptr<const std::vector<core::Packed>>;

  /// All that a launch reads of its arguments, or nothing if they are malformed or very many.
  class Key {
  public:
    Key(const TileValue *values, std::size_t count, const void *workspace);
    std::string_view bytes() const { return {storage.data(), size}; }

  private:
    bool add(const TileValue &value);
    bool add(const void *data, std::size_t count);

    std::array<char, 2048> storage;
    std::size_t size = 0;
  };

  Launches find(const Key &key);
  Launches keep(const Key &key, std::vector<core::Packed> launches);

private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void; // NOLINT(readability-identifier-naming)
  };
  std::mutex mutex;
  std::unordered_map<std::string, Launches, Hash, std::equal_to<>> table;
};

} // namespace tilec::api
