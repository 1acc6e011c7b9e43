//===- SharedMemory.h - A block's shared memory, and who last touched it --===//
#pragma once

#include "simulator/machine/Ordering.h"

#include <cstddef>

namespace tilec::sim {

struct Step;

enum class Use : std::uint8_t { Read, Write, Update };

/// An access to some bytes of one aligned 16-byte chunk.
struct MemoryAccess {
  /// The time of a copy that has not yet signalled its mbarrier.
  static constexpr Time unfinished = ~0U;

  Agent agent; ///< Lane `i` of `lanes` is the agent `agent + i`.
  Mask lanes;
  Time time;
  std::uint32_t pc;
  std::uint16_t warp; ///< In the cluster.
  std::uint16_t bytes = 0;
  Use use;
  bool background = false; ///< The agent is not the thread that started it.
  bool asyncProxy = false;

  bool operator==(const MemoryAccess &) const = default;
};

class SharedMemory {
public:
  explicit SharedMemory(std::uint32_t end) : data(end, std::byte(0xff)), chunks((end + 15) / 16) {}

  /// Reports a race with an earlier access, or a read of what nothing wrote. All of `viewers` must
  /// be ordered after the earlier accesses. The bytes lie in one chunk.
  void check(const Step &step, Mask viewers, const MemoryAccess &access, std::uint32_t address,
             int bytes) const;
  void record(MemoryAccess access, std::uint32_t address, int bytes);
  /// Gives its time to an unfinished write.
  void finish(std::uint32_t address, int bytes, Time time);

  std::vector<std::byte> data; ///< Indexed by address.

private:
  struct Chunk {
    std::vector<MemoryAccess> writes, reads;
  };
  std::vector<Chunk> chunks;
};

} // namespace tilec::sim
