//===- Scheduler.cpp - Chooses what runs next, as unkindly as it may ------===//
//
// A warp runs as far ahead of the others as it can. A copy lands only when its
// whole cluster has stalled and some thread is waiting for that very copy.
//
//===----------------------------------------------------------------------===//
#include "simulator/machine/Machine.h"
#include "support/Interrupt.h"

#include <numeric>

namespace tilec::sim {
namespace {

/// SplitMix64, so that a seed means the same with any standard library. Seed 0 always draws 0.
class Chance {
public:
  explicit Chance(std::uint64_t seed) : state(seed), shuffles(seed != 0) {}

  std::uint64_t below(std::uint64_t limit) {
    std::uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return shuffles ? (z ^ z >> 31) % limit : 0;
  }

  template <typename T>
  void shuffle(std::vector<T> &items) {
    for (size_t i = 0; i + 1 < items.size(); ++i)
      std::swap(items[i], items[i + below(items.size() - i)]);
  }

private:
  std::uint64_t state;
  bool shuffles;
};

class Scheduler {
public:
  Scheduler(Machine &machine, const Options &options)
      : machine(machine), chance(options.seed),
        clusters(volume(machine.launch.grid) / volume(machine.launch.cluster)),
        room(std::max<std::int64_t>(1, options.multiprocessors /
                                           std::int64_t(volume(machine.launch.cluster)))) {
    // A start and a coprime stride visit every cluster once, with no table as large as the grid.
    next = chance.below(clusters);
    stride = 1 + chance.below(clusters);
    while (std::gcd(stride, clusters) != 1)
      ++stride;
  }

  void run() {
    std::optional<std::uint64_t> progressAtTimeout;
    for (admit(); !resident.empty(); admit()) {
      if (Status status = checkInterrupt(); !status)
        throw Fault(status.error().message);
      if (runRound())
        continue;
      // A wait on an mbarrier may time out, and the thread may then do something useful.
      if (progressAtTimeout == machine.progress)
        reportDeadlock();
      progressAtTimeout = machine.progress;
      for (auto &cluster : resident)
        for (Block &block : cluster->blocks)
          for (Warp &warp : block.warps)
            for (const Path &path : warp.paths)
              warp.impatient |= path.lanes;
    }
  }

private:
  void admit() {
    std::erase_if(resident, [](const std::unique_ptr<Cluster> &cluster) {
      return std::ranges::none_of(cluster->blocks, &Block::liveWarps);
    });
    for (; started < clusters && resident.size() < room; ++started) {
      resident.push_back(std::make_unique<Cluster>(machine, next));
      next = (next + stride) % clusters;
    }
  }

  bool runRound() {
    if (machine.counters.instructions > machine.mostInstructions)
      throw Fault("error: the launch takes too long");
    std::uint64_t progressBefore = machine.progress;
    bool advanced = false;
    chance.shuffle(resident);
    for (auto &cluster : resident)
      advanced |= runWarps(*cluster) || landCopy(*cluster);
    return advanced || machine.progress != progressBefore;
  }

  bool runWarps(Cluster &cluster) {
    std::vector<std::pair<Block *, Warp *>> order;
    for (Block &block : cluster.blocks) {
      for (auto &[address, barrier] : block.mbarriers)
        barrier.wanted = false;
      for (int index : Lanes{block.liveWarps})
        order.emplace_back(&block, &block.warps[index]);
    }
    chance.shuffle(order);
    std::uint64_t progressBefore = machine.progress;
    bool advanced = false;
    for (auto [block, warp] : order)
      advanced |= runWarp(*block, *warp, longestTurn >> chance.below(8));
    return advanced || machine.progress != progressBefore;
  }

  bool landCopy(Cluster &cluster) {
    std::vector<Mbarrier *> awaited;
    for (Block &block : cluster.blocks)
      for (auto &[address, barrier] : block.mbarriers)
        if (barrier.wanted && !barrier.inFlight.empty())
          awaited.push_back(&barrier);
    if (awaited.empty())
      return false;
    std::vector<Mbarrier::Copy> &copies = awaited[chance.below(awaited.size())]->inFlight;
    auto copy = copies.begin() + chance.below(copies.size());
    copy->land();
    copies.erase(copy);
    ++machine.progress;
    return true;
  }

  [[noreturn]] void reportDeadlock() {
    std::string waits;
    machine.explanation = &waits;
    for (auto &cluster : resident) {
      for (Block &block : cluster->blocks)
        if (waits.empty() || cluster == resident[0])
          for (Warp &warp : block.warps)
            runWarp(block, warp, 1);
    }
    throw Fault(
        text("error: ", machine.diverged ? "a warp diverges at an aligned instruction" : "deadlock",
             " in `", machine.program.name, "`: no thread can go on", waits));
  }

  static constexpr int longestTurn = 1024;

  Machine &machine;
  Chance chance;
  std::uint64_t clusters, room, started = 0, next, stride;
  std::vector<std::unique_ptr<Cluster>> resident;
};

} // namespace

void runGrid(Machine &machine, const Options &options) { Scheduler(machine, options).run(); }

} // namespace tilec::sim
