//===- Launcher.h - Launches a plan with the values of tile.h -------------===//
#pragma once

#include "runtime/core/Replay.h"

#include <tile/tile.h>
#include <unordered_map>

namespace tilec::api {

/// On a GPU, it keeps a `Replay` for each recent set of types, shapes, strides, alignments and
/// scalars, and finds it without allocating. Any thread may call `launch`.
class Launcher {
public:
  explicit Launcher(core::Launchable plan) : plan(std::move(plan)) {}
  Status launch(const TileValue *values, std::size_t count, driver::Address workspace,
                driver::Stream stream);

  const core::Launchable plan;

private:
  struct Slot {
    std::mutex inUse;
    std::unique_ptr<core::Replay> replay;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void; // NOLINT(readability-identifier-naming)
  };
  std::shared_ptr<Slot> slotFor(std::string_view key);

  std::mutex mutex;
  std::unordered_map<std::string, std::shared_ptr<Slot>, Hash, std::equal_to<>> slots;
};

} // namespace tilec::api
