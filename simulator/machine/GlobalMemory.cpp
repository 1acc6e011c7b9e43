//===- GlobalMemory.cpp - Finds races on global memory --------------------===//
#include "simulator/machine/GlobalMemory.h"

#include "simulator/machine/Machine.h"
#include "simulator/ptx/Scatters.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim {
namespace {

bool holds(const driver::Region &region, const std::byte *at) {
  return region.writable && reinterpret_cast<std::uint64_t>(at) - region.begin < region.bytes;
}

std::string describe(const MemoryAccess &access, bool atomic) {
  return text(access.background ? "asynchronous " : "", atomic ? "atomic " : "",
              access.use == Use::Read     ? "read"
              : access.use == Use::Update ? "update"
                                          : "write");
}

RacyReads::Read readOf(std::uint64_t cluster, const MemoryAccess &access, int lane,
                       std::uint64_t address) {
  return {cluster, address / 16, access.agent + lane, access.time, access.pc};
}

} // namespace

bool GlobalMemory::isWritable(const Cluster &cluster, const std::byte *at) {
  return std::ranges::any_of(cluster.machine.regions,
                             [&](const driver::Region &region) { return holds(region, at); });
}

GlobalMemory::Page &GlobalMemory::pageOf(std::uint64_t address, int cellBits) {
  if (!lastPage.second || lastPage.first != address >> pageBits)
    lastPage = {address >> pageBits, &pages[address >> pageBits]};
  Page &page = *lastPage.second;
  if (int finer = page.cellBits - cellBits; finer > 0) {
    for (std::vector<Stamp> &stamps : page.stamps) {
      std::vector<Stamp> parts(stamps.size() << finer);
      for (size_t i = 0; i < parts.size(); ++i)
        replace(parts[i], stamps[i >> finer]);
      for (Stamp whole : stamps)
        release(whole.event);
      stamps = std::move(parts);
    }
    page.cellBits = cellBits;
  }
  if (page.stamps[0].empty())
    page.stamps[0].resize(1 << (pageBits - page.cellBits));
  return page;
}

std::uint32_t GlobalMemory::eventOf(const Visit &visit) {
  const Event &last = events[lastEvent];
  if (lastEvent && last.cluster == visit.cluster.index && last.access == visit.access)
    return lastEvent;
  release(lastEvent);
  if (spareEvents.empty()) {
    if (events.size() >> eventBits)
      throw std::bad_alloc();
    spareEvents.push_back(events.size());
    events.emplace_back();
  }
  lastEvent = spareEvents.back();
  spareEvents.pop_back();
  events[lastEvent] = {visit.cluster.index, visit.access, visit.atomic, 1};
  return lastEvent;
}

void GlobalMemory::release(std::uint32_t event) {
  if (event && --events[event].stamps == 0)
    spareEvents.push_back(event);
}

void GlobalMemory::replace(Stamp &slot, Stamp stamp) {
  ++events[stamp.event].stamps;
  release(slot.event);
  slot = stamp;
}

/// With no room, it forgets the access that is most like this one, since whatever races with that
/// is likely to race with this.
void GlobalMemory::keep(Page &page, size_t cell, Stamp stamp) {
  const Event &own = events[stamp.event];
  Stamp *victim = nullptr;
  int best = -1;
  for (int slot = 1; slot < slots; ++slot) {
    if (page.stamps[slot].empty())
      page.stamps[slot].resize(page.stamps[0].size());
    Stamp &other = page.stamps[slot][cell];
    if (!other.event)
      return replace(other, stamp);
    const Event &event = events[other.event];
    bool sameCluster = event.cluster == own.cluster;
    int likeness = 4 * (event.access.use == own.access.use && event.atomic == own.atomic &&
                        other.silent == stamp.silent) +
                   sameCluster + (sameCluster && event.access.warp == own.access.warp);
    if (likeness >= best)
      std::tie(victim, best) = std::pair(&other, likeness);
  }
  replace(*victim, stamp);
}

bool GlobalMemory::follows(const Visit &visit, Stamp earlier) const {
  const Event &event = events[earlier.event];
  const MemoryAccess &access = event.access;
  bool local = event.cluster == visit.cluster.index;
  bool isLoad = access.use == Use::Read && !access.background;
  if (const Knowledge *warp = visit.knowledge;
      warp && local && !access.background && access.agent == warp->first &&
      (int(earlier.lane) == visit.lane || (isLoad && warp->convergedAt >= access.time)))
    return true;
  auto knows = [&](Agent agent) {
    return (local ? visit.clock.at(agent) : visit.clock.atOther(event.cluster, agent)) >=
           access.time;
  };
  return knows(access.agent + earlier.lane) ||
         (isLoad && knows(access.agent + Knowledge::allReads));
}

/// One store of the source may name an element twice. It is many instructions, in one program; or
/// in many programs, if it is a func's or its indices are data.
bool GlobalMemory::isOneStore(const Visit &visit, Stamp earlier) {
  const Machine &machine = visit.cluster.machine;
  const Event &event = events[earlier.event];
  const Instruction::Source &own = machine.program.instructions[visit.access.pc].source;
  if (event.access.use != Use::Write || visit.access.use != Use::Write ||
      (event.access.pc != visit.access.pc &&
       (!own.line || own != machine.program.instructions[event.access.pc].source)))
    return false;
  // Programs that share a block have a row of threads each.
  auto rowOf = [&](const MemoryAccess &access, int lane) {
    return (access.warp % visit.cluster.blocks[0].warps.size() * 32 + lane) /
           machine.launch.block[0];
  };
  if (event.cluster == visit.cluster.index &&
      rowOf(event.access, earlier.lane) == rowOf(visit.access, visit.lane))
    return true;
  if (scatters.empty())
    scatters = findScatters(machine.program);
  return machine.launch.ofFunc || scatters[visit.access.pc];
}

void GlobalMemory::visitCell(const Visit &visit, Page &page, Stamp stamp, const std::byte *at) {
  size_t cell = (reinterpret_cast<std::uint64_t>(at) % (1 << pageBits)) >> page.cellBits;
  Stamp &written = page.stamps[0][cell];
  Use use = visit.access.use;
  bool isPlainWrite = use == Use::Write && !visit.atomic;
  // The first write counts even if it leaves the memory as it was, as zeros often do.
  stamp.silent &= !isPlainWrite || written.event;
  bool changes = use != Use::Read && !stamp.silent, overwrites = isPlainWrite && changes;

  for (int slot = 0; slot < slots && !page.stamps[slot].empty(); ++slot) {
    Stamp &earlier = page.stamps[slot][cell];
    if (!earlier.event)
      continue;
    const Event &event = events[earlier.event];
    bool changed = event.access.use != Use::Read && !earlier.silent;
    bool isAlike = event.access.use == use && event.atomic == visit.atomic && changed == changes;
    if (event.atomic && changed && visit.observes) {
      replace(earlier, {}); // Its value has arrived, so it is over, with or without a release.
    } else if (follows(visit, earlier)) {
      if (overwrites || (slot && isAlike))
        replace(earlier, {});
    } else if (isPlainWrite && !changes && event.access.use == Use::Write && !event.atomic) {
      earlier.silent = true; // The two agree, so a reader needs only one of them.
    } else if ((changes || changed) && !(event.atomic && visit.atomic) &&
               !isOneStore(visit, earlier)) {
      onRace(visit, earlier, at, 1 << page.cellBits);
    }
  }
  if (overwrites && written.event)
    keep(page, cell, written);
  if (overwrites)
    replace(written, stamp);
  else
    keep(page, cell, stamp);
}

Mask GlobalMemory::visit(const Visit &visit, const std::byte *at, int bytes,
                         const std::byte *written) {
  if (!bytes || (!written && !isWritable(visit.cluster, at)))
    return 0;
  if (written)
    journal.save(at, bytes);
  auto address = reinterpret_cast<std::uint64_t>(at);
  Page &page = pageOf(address, std::countr_zero(address | bytes));
  Stamp stamp{eventOf(visit), std::uint32_t(visit.lane)};
  for (int offset = 0, size = 1 << page.cellBits; offset < bytes; offset += size) {
    stamp.silent = written && std::memcmp(at + offset, written + offset, size) == 0;
    visitCell(visit, page, stamp, at + offset);
  }
  if (!spoilt)
    return 0;
  auto found = spoilt->bytes.find(readOf(visit.cluster.index, visit.access, visit.lane, address));
  return found == spoilt->bytes.end() ? 0 : (found->second >> address % 16) & ((1 << bytes) - 1);
}

void GlobalMemory::onRace(const Visit &visit, Stamp earlier, const std::byte *at, int bytes) {
  const Event &event = events[earlier.event];
  if (visit.access.use != Use::Read && event.access.use != Use::Read)
    throw Fault(describeRace(visit, earlier, at));
  if (spoilt)
    return;
  auto address = reinterpret_cast<std::uint64_t>(at);
  RacyReads::Read read = visit.access.use == Use::Read
                             ? readOf(visit.cluster.index, visit.access, visit.lane, address)
                             : readOf(event.cluster, event.access, earlier.lane, address);
  const Instruction::Source &source = visit.cluster.machine.program.instructions[read.pc].source;
  auto reads = std::ranges::find(racyReads, source, &RacyReads::source);
  if (reads == racyReads.end())
    reads = racyReads.insert(reads, {source, describeRace(visit, earlier, at)});
  if (reads->bytes.size() < RacyReads::most)
    reads->bytes[read] |= ((1 << bytes) - 1) << address % 16;
}

std::string GlobalMemory::describeRace(const Visit &visit, Stamp earlier,
                                       const std::byte *at) const {
  const Machine &machine = visit.cluster.machine;
  const Event &event = events[earlier.event];
  auto where = [&](std::uint64_t cluster, const MemoryAccess &access, int lane,
                   const std::string &what) {
    int warps = int(visit.cluster.blocks[0].warps.size());
    return report(machine, blockId(machine.launch, cluster, access.warp / warps),
                  access.warp % warps * 32 + lane, access.pc, what);
  };
  const driver::Region &region = *std::ranges::find_if(
      machine.regions, [&](const driver::Region &each) { return holds(each, at); });
  std::string other = describe(event.access, event.atomic);
  return text(
      where(visit.cluster.index, visit.access, visit.lane,
            text("error: race: ", describe(visit.access, visit.atomic), " of `", region.name,
                 "` at byte ", reinterpret_cast<std::uint64_t>(at) - region.begin,
                 " is not ordered after ",
                 event.cluster != visit.cluster.index ? "another block's "
                 : event.access.background            ? "an "
                 : visit.access.background            ? "a thread's "
                                                      : "another thread's ",
                 other)),
      "\n",
      where(event.cluster, event.access, earlier.lane, text("note: that ", other, " is here")));
}

} // namespace tilec::sim
