//===- Memory.cpp - Finds, checks and counts an instruction's accesses ----===//
#include "simulator/machine/Memory.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim {
namespace {

bool within(std::uint64_t address, std::uint64_t bytes, std::uint64_t begin, std::uint64_t size) {
  return address - begin <= size && bytes <= size - (address - begin);
}

std::string describe(std::uint64_t bytes, Use use) {
  return text(use == Use::Read ? "read" : "write", " of ", bytes, bytes == 1 ? " byte" : " bytes");
}

/// Gives whether the kernel may write there.
bool checkGlobal(const Step &step, int lane, std::uint64_t address, std::uint64_t bytes, Use use) {
  const driver::Launch &launch = step.machine.launch;
  const std::vector<driver::Region> &regions = step.machine.regions;
  const driver::Region *found = nullptr;
  for (const driver::Region &region : regions)
    if (within(address, bytes, region.begin, region.bytes) && (!found || region.writable))
      found = &region;
  if (found && (found->writable || use == Use::Read)) {
    bool isArgument = found < regions.data() + launch.regions.size();
    if (launch.dependentLaunch && !launch.isIndependent && isArgument &&
        !(found->settled && use == Use::Read) && !(step.warp.afterPrevious & bit(lane)))
      step.fail(lane, text("race: ", describe(bytes, use), " of `", found->name,
                           "` needs a `griddepcontrol.wait` for the previous kernel"));
    return found->writable;
  }
  auto nearest = std::ranges::min_element(regions, {}, [&](const driver::Region &region) {
    std::uint64_t end = region.begin + region.bytes;
    return address < region.begin ? region.begin - address : address < end ? 0 : address - end;
  });
  if (nearest == regions.end())
    step.fail(lane, text(describe(bytes, use), " at ", hex(address), " is outside every argument"));
  if (within(address, bytes, nearest->begin, nearest->bytes))
    step.fail(lane, text(describe(bytes, use), " to `", nearest->name, "`, which is read-only"));
  step.fail(lane, text(describe(bytes, use), " is outside every argument: at offset ",
                       std::int64_t(address - nearest->begin), " of `", nearest->name,
                       "`, which has ", nearest->bytes, " bytes"));
}

/// The passes beyond the least. Each pass serves one word from each of 32 banks, and wide accesses
/// go in phases of 128 bytes: half a warp for 8 bytes each, a quarter for 16.
int bankConflicts(const Row &addresses, Mask lanes, int bytes) {
  int width = std::max(bytes, 4), perPhase = 128 / width, conflicts = 0;
  for (int first = 0; first < 32; first += perPhase) {
    Row units;
    for (int lane : Lanes{lanes})
      units[lane] = addresses[lane] / width;
    std::array<int, 32> load{};
    int passes = 1;
    forEachValue(
        units, lanes & allLanes >> (32 - perPhase) << first,
        [&](Mask, std::uint64_t unit) { passes = std::max(passes, ++load[unit % perPhase]); });
    conflicts += passes - 1;
  }
  return conflicts;
}

} // namespace

Place inBlock(const Step &step, int lane, const Place &place, std::uint64_t rank) {
  std::deque<Block> &blocks = step.block.cluster.blocks;
  if (rank >= blocks.size())
    step.fail(lane, text("block ", rank, " is outside the cluster of ", blocks.size()));
  Block &block = blocks[rank];
  if (!block.liveWarps)
    step.fail(lane, text("access to the shared memory of block ", rank,
                         " of the cluster, which has exited"));
  return {Space::Shared, block.shared.data.data() + place.address, &block, place.address};
}

Place locate(const Step &step, int lane, Space space, std::uint64_t address, std::uint64_t bytes,
             int alignment, Use use) {
  if (space == Space::Generic) {
    space = address < windowOf(Space::Generic) ? Space(address >> 56) : Space::Global;
    address -= windowOf(space);
  }
  if (space == Space::Parameter && address >= callParameters) {
    space = Space::Local;
    address -= callParameters;
  }
  if (address & (alignment - 1))
    step.fail(lane,
              text("misaligned address: ", hex(address), " is not a multiple of ", alignment));
  auto check = [&](std::uint64_t begin, std::uint64_t end, const char *name) {
    if (!within(address, bytes, begin, end - begin))
      step.fail(lane, text("access of ", bytes, " bytes at offset ", std::int64_t(address - begin),
                           " is outside the ", end - begin, " bytes of ", name));
  };

  switch (space) {
  case Space::Shared: {
    std::uint64_t tag = address >> rankShift;
    if (tag > step.block.cluster.blocks.size())
      tag = 0;
    address -= tag << rankShift;
    check(sharedStart, step.block.shared.data.size(), "shared memory");
    return inBlock(step, lane, {.address = std::uint32_t(address)},
                   tag ? tag - 1 : step.block.rank);
  }
  case Space::Local: {
    size_t size = step.machine.program.localBytes;
    check(0, size, "local memory");
    return {space, step.warp.local.data() + lane * size + address};
  }
  case Space::Parameter:
    check(0, step.machine.parameters.size(), "parameters");
    if (use != Use::Read)
      step.fail(lane, "write to a kernel's parameter, which is read-only");
    return {space, step.machine.parameters.data() + address};
  default:
    return {.space = space,
            .data = reinterpret_cast<std::byte *>(address),
            .writable = checkGlobal(step, lane, address, bytes, use)};
  }
}

Place locate(const Step &step, int lane, const AddressOperand &operand, std::uint64_t bytes,
             int alignment, Use use) {
  Place place =
      locate(step, lane, operand.space, addressIn(step, operand, lane), bytes, alignment, use);
  if (place.block && place.block != &step.block && !operand.remote)
    step.fail(lane, "the address is outside this block's shared memory, in another block's");
  return place;
}

Place locateShared(const Step &step, int lane, const AddressOperand &operand, std::uint64_t bytes,
                   int alignment) {
  Place place = locate(step, lane, operand, bytes, alignment, Use::Read);
  if (!place.block)
    step.fail(lane, "the address is outside shared memory");
  return place;
}

void countGlobal(Counters &counters, std::span<std::pair<std::uint64_t, std::uint64_t>> ranges,
                 Use use) {
  bool loads = use == Use::Read;
  std::sort(ranges.begin(), ranges.end());
  std::uint64_t nextSector = 0;
  for (auto [address, bytes] : ranges) {
    std::uint64_t end = (address + bytes + 31) / 32;
    (loads ? counters.globalLoadBytes : counters.globalStoreBytes) += bytes;
    (loads ? counters.globalLoadSectors : counters.globalStoreSectors) +=
        end - std::clamp(nextSector, address / 32, end);
    nextSector = std::max(nextSector, end);
  }
}

void countShared(Counters &counters, const Row &addresses, Mask lanes, int bytes) {
  ++counters.sharedAccesses;
  counters.bankConflicts += bankConflicts(addresses, lanes, bytes);
}

Places accessMemory(Step &step, Mask lanes, const AddressOperand &operand, int bytes, Use use) {
  Places places;
  std::array<std::pair<std::uint64_t, std::uint64_t>, 32> global;
  size_t globalCount = 0;
  Row sharedAddresses;
  Mask shared = 0;
  for (int lane : Lanes{lanes}) {
    const Place &place = places[lane] = locate(step, lane, operand, bytes, bytes, use);
    if (place.space == Space::Global)
      global[globalCount++] = {reinterpret_cast<std::uint64_t>(place.data), bytes};
    if (place.block) {
      shared |= bit(lane);
      sharedAddresses[lane] = place.block->rank << rankShift | place.address;
    }
  }
  countGlobal(step.machine.counters, std::span(global).first(globalCount), use);
  if (!shared)
    return places;
  countShared(step.machine.counters, sharedAddresses, shared, bytes);
  forEachValue(sharedAddresses, shared, [&](Mask same, std::uint64_t) {
    const Place &place = places[firstLane(same)];
    MemoryAccess access = step.access(same, use);
    place.block->shared.check(step, same, access, place.address, bytes);
    place.block->shared.record(access, place.address, bytes);
  });
  return places;
}

std::shared_ptr<const Clock> clockAtStart(Step &step, int lane, const std::vector<Piece> &pieces) {
  if (std::ranges::none_of(pieces, [&](const Piece &piece) {
        return piece.present && GlobalMemory::isWritable(step.block.cluster, piece.global);
      }))
    return nullptr;
  auto clock = std::make_shared<Clock>();
  step.warp.knowledge.release(bit(lane), *clock);
  return clock;
}

void startCopy(Step &step, int lane, const Place &barrierPlace, std::vector<Piece> pieces,
               bool asyncProxy, const std::shared_ptr<void> &keep) {
  Mbarrier &barrier = mbarrierAt(step, bit(lane), barrierPlace);
  SharedMemory &shared = barrierPlace.block->shared;
  MemoryAccess access =
      step.backgroundAccess(lane, Use::Write, barrier.agent, MemoryAccess::unfinished, asyncProxy);
  if (!barrier.initFenced)
    shared.check(step, bit(lane), step.backgroundAccess(lane, Use::Read, 0, 0, asyncProxy),
                 barrierPlace.address, 8);
  for (const Piece &piece : pieces) {
    shared.check(step, bit(lane), access, piece.address, piece.bytes);
    shared.record(access, piece.address, piece.bytes);
  }
  std::shared_ptr<const Clock> clock = clockAtStart(step, lane, pieces);
  auto land = [&barrier, &shared, &cluster = step.block.cluster, pieces = std::move(pieces), keep,
               clock, access, lane] {
    barrier.current.raise(barrier.agent, ++barrier.landed);
    MemoryAccess read = access;
    read.use = Use::Read;
    read.time = barrier.landed;
    for (const Piece &piece : pieces) {
      std::byte *to = &shared.data[piece.address];
      std::fill(std::copy_n(piece.global, piece.present, to), to + piece.bytes, std::byte(0));
      if (clock)
        spoil(to, cluster.machine.global.visit({cluster, read, lane, *clock}, piece.global,
                                               piece.present));
      shared.finish(piece.address, piece.bytes, barrier.landed);
      barrier.bytes -= piece.bytes;
    }
    barrier.settle();
  };
  barrier.inFlight.push_back({std::move(land), [&block = step.block, &warp = step.warp, lane,
                                                pc = step.pc](std::string_view what) {
                                return report(block, warp, lane, pc, what);
                              }});
  ++step.machine.progress;
}

} // namespace tilec::sim
