//===- GlobalMemory.h - Who last touched a kernel's written arguments -----===//
//
// Memory is divided into cells, as small as the accesses to their page need. A
// cell remembers its last plain write and three other accesses, each as a stamp
// of four bytes that names a lane of one instruction. Forgetting an access can
// hide a race, and never makes one up. Read-only arguments have no cells.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "simulator/machine/Journal.h"
#include "simulator/machine/RacyReads.h"
#include "simulator/machine/SharedMemory.h"

#include <unordered_map>

namespace tilec::sim {

struct Cluster;

/// One lane's access, and what is ordered before it.
struct Visit {
  const Cluster &cluster;
  MemoryAccess access;
  int lane;
  const Clock &clock;
  /// Of the lane's warp. Null for a copy that is landing, whose `clock` is that of its start.
  const Knowledge *knowledge = nullptr;
  bool atomic = false;
  bool observes = false; ///< It is an atomic that gives its thread the value that it finds.
};

class GlobalMemory {
public:
  /// Whether the kernel may write to that byte.
  static bool isWritable(const Cluster &cluster, const std::byte *at);

  /// Looks for a race with an earlier access, and records this one. `written` holds what is about
  /// to be stored, and is null for a read. Gives the bytes that a reader must `spoil` in its copy.
  Mask visit(const Visit &visit, const std::byte *at, int bytes,
             const std::byte *written = nullptr);

  /// For each address, what an acquire of it learns.
  std::unordered_map<const std::byte *, Published> released;
  Journal journal;
  std::vector<RacyReads> racyReads;
  const RacyReads *spoilt = nullptr; ///< If the launch is being run again to judge them.

private:
  static constexpr int pageBits = 12, slots = 4, eventBits = 26;

  /// What the lanes of one instruction have in common.
  struct Event {
    std::uint64_t cluster;
    MemoryAccess access;
    bool atomic;
    std::uint32_t stamps; ///< When none is left, its place is used again.
  };
  struct Stamp {
    std::uint32_t event : eventBits = 0; ///< 0 for an empty slot.
    std::uint32_t lane : 5 = 0;
    /// It wrote what was there already, so it conflicts only with what a read would.
    std::uint32_t silent : 1 = 0;
  };
  struct Page {
    int cellBits = 4;
    /// By slot, and then by cell. Slot 0 has the plain write; the others are made when needed.
    std::array<std::vector<Stamp>, slots> stamps;
  };

  Page &pageOf(std::uint64_t address, int cellBits);
  std::uint32_t eventOf(const Visit &visit);
  void release(std::uint32_t event);
  void replace(Stamp &slot, Stamp stamp);
  void keep(Page &page, size_t cell, Stamp stamp);

  bool follows(const Visit &visit, Stamp earlier) const;
  bool isOneStore(const Visit &visit, Stamp earlier);
  void visitCell(const Visit &visit, Page &page, Stamp stamp, const std::byte *at);
  void onRace(const Visit &visit, Stamp earlier, const std::byte *at, int bytes);
  std::string describeRace(const Visit &visit, Stamp earlier, const std::byte *at) const;

  std::unordered_map<std::uint64_t, Page> pages;
  std::pair<std::uint64_t, Page *> lastPage{0, nullptr};
  std::vector<Event> events = std::vector<Event>(1);
  std::vector<std::uint32_t> spareEvents;
  std::uint32_t lastEvent = 0;
  std::vector<bool> scatters; ///< By instruction, once a collision has asked.
};

} // namespace tilec::sim
