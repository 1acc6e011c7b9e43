//===- SharedMemory.cpp - Finds races on shared memory --------------------===//
#include "simulator/machine/SharedMemory.h"

#include "simulator/machine/Machine.h"

namespace tilec::sim {
namespace {

std::uint16_t byteMask(std::uint32_t address, int bytes) {
  return ((1U << bytes) - 1) << address % 16;
}

/// The lanes of `earlier` that `viewers`, which share `clock`, are not ordered after.
Mask unordered(const MemoryAccess &earlier, const Knowledge &knowledge, const Clock &clock,
               Mask viewers, bool fenced) {
  bool programOrder = !fenced && !earlier.background && earlier.agent == knowledge.first;
  if (earlier.use == Use::Read && !earlier.background &&
      (clock.at(earlier.agent + Knowledge::allReads, fenced) >= earlier.time ||
       (programOrder && knowledge.convergedAt >= earlier.time)))
    return 0;
  Mask unknown = 0;
  for (int lane : Lanes{earlier.lanes})
    if (clock.at(earlier.agent + lane, fenced) < earlier.time)
      unknown |= bit(lane);
  if (earlier.use != Use::Write)
    return programOrder ? unknown & ~viewers : unknown;
  // The lanes of one write stored the same value, so it is enough to follow any of them.
  return unknown != earlier.lanes || (programOrder && !(viewers & ~earlier.lanes)) ? 0 : unknown;
}

std::string describe(Use use, std::uint32_t address) {
  const char *names[] = {"read", "write", "atomic update"};
  return text(names[int(use)], " of shared address ", hex(address));
}

[[noreturn]] void reportRace(const Step &step, int lane, const MemoryAccess &access,
                             std::uint32_t address, const MemoryAccess &earlier, int earlierLane,
                             bool onlyUnfenced) {
  const char *other = earlier.use == Use::Read ? "read" : "write";
  std::string what = describe(access.use, address);
  if (onlyUnfenced)
    what =
        text("race: asynchronous ", what, " needs a `fence.proxy.async` after an ordinary ", other);
  else if (earlier.background)
    what = text("race: ", what, " while an asynchronous ", other, " may still own it");
  else
    what = text("race: ", what, " is not ordered after another thread's ", other);
  const Cluster &cluster = step.block.cluster;
  size_t warps = step.block.warps.size();
  const Block &block = cluster.blocks[earlier.warp / warps];
  step.fail(lane, what,
            report(block, block.warps[earlier.warp % warps], earlierLane, earlier.pc,
                   text("note: that ", other, " is here")));
}

} // namespace

void SharedMemory::check(const Step &step, Mask viewers, const MemoryAccess &access,
                         std::uint32_t address, int bytes) const {
  const Chunk &chunk = chunks[address / 16];
  const Knowledge &knowledge = step.warp.knowledge;
  std::uint16_t wanted = byteMask(address, bytes), written = 0;
  auto compare = [&](const MemoryAccess &earlier) {
    if (!(earlier.bytes & wanted) || (earlier.use == Use::Update && access.use == Use::Update))
      return;
    bool fenced = access.asyncProxy && !earlier.asyncProxy;
    for (const auto &[lanes, clock] : knowledge.views)
      if (Mask these = lanes & viewers)
        if (Mask culprits = unordered(earlier, knowledge, clock, these, fenced))
          reportRace(step, firstLane(these & ~culprits ? these & ~culprits : these), access,
                     address, earlier, firstLane(culprits),
                     fenced && !unordered(earlier, knowledge, clock, these, false));
  };
  for (const MemoryAccess &earlier : chunk.writes) {
    written |= earlier.bytes;
    compare(earlier);
  }
  if (access.use != Use::Read)
    for (const MemoryAccess &earlier : chunk.reads)
      compare(earlier);
  if (Mask missing = wanted & ~written; missing && access.use != Use::Write)
    step.fail(firstLane(viewers), text(describe(access.use, address / 16 * 16 + firstLane(missing)),
                                       ", which nothing has written"));
}

void SharedMemory::record(MemoryAccess access, std::uint32_t address, int bytes) {
  Chunk &chunk = chunks[address / 16];
  access.bytes = byteMask(address, bytes);
  std::vector<MemoryAccess> &list = access.use == Use::Read ? chunk.reads : chunk.writes;
  // Whatever follows this access follows those that it was ordered after, so they can go.
  if (access.use == Use::Write) {
    for (std::vector<MemoryAccess> *accesses : {&chunk.reads, &chunk.writes}) {
      for (MemoryAccess &earlier : *accesses)
        earlier.bytes &= ~access.bytes;
      std::erase_if(*accesses, [](const MemoryAccess &earlier) { return !earlier.bytes; });
    }
  } else {
    for (MemoryAccess &earlier : list)
      if (earlier.agent == access.agent && earlier.use == access.use &&
          !(earlier.bytes & ~access.bytes))
        earlier.lanes &= ~access.lanes;
    std::erase_if(list, [](const MemoryAccess &earlier) { return !earlier.lanes; });
  }
  list.push_back(access);
}

void SharedMemory::finish(std::uint32_t address, int bytes, Time time) {
  for (MemoryAccess &write : chunks[address / 16].writes)
    if (write.time == MemoryAccess::unfinished && write.bytes & byteMask(address, bytes))
      write.time = time;
}

} // namespace tilec::sim
