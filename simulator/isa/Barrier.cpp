//===- Barrier.cpp - Barriers of a warp, a block or a cluster, and fences -===//
#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

namespace tilec::sim {
namespace {

Action syncWarp(Decoder &decoder) {
  return [members = decoder.members()](Step &step) {
    forEachValue(step[members], step.lanes,
                 [&](Mask group, std::uint64_t) { step.warp.knowledge.share(group); });
  };
}

struct BlockBarrier {
  enum Reduction { None = -1, Count, All, Any } reduction = None;
  bool waits = true;
  Register result = sink, name = sink;
  std::optional<Register> threads;
  Condition vote{sink};

  void arrive(Step &step, NamedBarrier &barrier, std::uint64_t id) const {
    std::uint64_t expected = threads ? step.uniform(*threads, u32, "a barrier's count") : 0;
    Mask self = bit(step.warp.index);
    if (threads && (expected == 0 || expected % 32))
      step.fail(text("barrier ", id, " counts ", expected, " threads, which is not whole warps"));
    if (barrier.arrived & self)
      step.fail(text("the warp arrives at barrier ", id, " twice before it completes"));
    auto counted = [&](std::uint64_t count) {
      return count ? count : 32 * step.block.warps.size();
    };
    if (barrier.arrived && counted(barrier.expected) != counted(expected))
      step.fail(text("barrier ", id, " counts ", counted(expected), " threads here, and ",
                     counted(barrier.expected), " for the warps that have arrived"));
    barrier.expected = expected;
    barrier.arrived |= self;
    if (waits) {
      barrier.waiting |= self;
      step.warp.atBarrier = Warp::Arrived;
    }
    barrier.votes += std::popcount(step.where(vote));
    barrier.voters += std::popcount(step.lanes);
    step.warp.knowledge.release(allLanes, barrier.clock);
    ++step.machine.counters.barriers;
    ++step.machine.progress;
    step.block.settleBarriers();
  }

  void operator()(Step &step) const {
    Warp &warp = step.warp;
    std::uint64_t id = step.uniform(name, u32, "a barrier's number");
    if (id >= step.block.barriers.size())
      step.fail(text("there is no barrier ", id));
    NamedBarrier &barrier = step.block.barriers[id];
    if (warp.atBarrier == Warp::Outside)
      arrive(step, barrier, id);
    if (warp.atBarrier == Warp::Arrived)
      return step.wait(step.lanes, [&] {
        int expected =
            barrier.expected ? int(barrier.expected) / 32 : std::popcount(step.block.liveWarps);
        return text("barrier ", id, ", which has ", std::popcount(barrier.arrived), " of its ",
                    expected, " warps");
      });
    warp.atBarrier = Warp::Outside;
    if (reduction != None)
      step.set(result, [&](int) {
        return std::array<std::uint32_t, 3>{warp.barrierVotes,
                                            warp.barrierVotes == warp.barrierVoters,
                                            warp.barrierVotes != 0}[reduction];
      });
  }
};

Action blockBarrier(Decoder &decoder) {
  decoder.ignore({"cta", "aligned"});
  decoder.instruction.company = Instruction::Company::LiveLanes;
  int kind = decoder.takeOne({"sync", "arrive", "red"});
  BlockBarrier barrier{.waits = kind != 1};
  if (kind == 2) {
    barrier.reduction = BlockBarrier::Reduction(decoder.takeOne({"popc", "and", "or"}));
    decoder.type();
    barrier.result = decoder.destination();
  }
  barrier.name = decoder.source(u32);
  if (kind == 1 || (decoder.more() && decoder.peek().bits != 1))
    barrier.threads = decoder.source(u32);
  if (kind == 2)
    barrier.vote = decoder.condition();
  return barrier;
}

Action arriveAtCluster(Decoder &decoder) {
  decoder.ignore({"release", "aligned"});
  decoder.instruction.company = Instruction::Company::LiveLanes;
  return [relaxed = decoder.take("relaxed")](Step &step) {
    Cluster &cluster = step.block.cluster;
    if (step.warp.clusterPhase)
      step.fail("the warp arrives at the cluster's barrier twice without waiting");
    if (relaxed)
      cluster.barrierCurrent.join(step.warp.fenced);
    else
      step.warp.knowledge.release(allLanes, cluster.barrierCurrent);
    step.warp.clusterPhase = cluster.barrierPhase;
    ++step.machine.counters.barriers;
    ++step.machine.progress;
    cluster.settleBarrier();
  };
}

Action waitForCluster(Decoder &decoder) {
  decoder.ignore({"acquire", "aligned"});
  decoder.instruction.company = Instruction::Company::LiveLanes;
  return [](Step &step) {
    Cluster &cluster = step.block.cluster;
    if (step.warp.clusterPhase.value_or(cluster.barrierPhase) == cluster.barrierPhase)
      return step.wait(step.lanes, [] { return text("the cluster's barrier"); });
    step.warp.clusterPhase.reset();
    step.warp.knowledge.acquire(step.lanes, cluster.barrierCompleted);
  };
}

Action fence(Decoder &decoder) {
  decoder.ignore({"sc", "acq_rel", "acquire", "release", "cta", "cluster", "gpu", "gl", "sys"});
  return [coversInits = decoder.take("mbarrier_init")](Step &step) {
    Warp &warp = step.warp;
    std::uint64_t cluster = step.block.cluster.index;
    if (!coversInits && !warp.observed.empty())
      warp.knowledge.acquire(step.lanes, Clock(warp.observed, cluster));
    warp.knowledge.release(step.lanes, warp.fenced);
    if (!coversInits)
      warp.published = warp.fenced.publish(cluster);
    for (auto &[address, barrier] : step.block.mbarriers)
      barrier.initFenced |= coversInits;
  };
}

Action fenceProxy(Decoder &decoder) {
  if (decoder.space().space == Space::Global)
    return [](Step &) {};
  return [](Step &step) { step.warp.knowledge.fenceProxy(step.lanes); };
}

} // namespace

void addBarriers(Table &table) {
  table["bar.warp.sync"] = syncWarp;
  table["bar"] = table["barrier"] = blockBarrier;
  table["barrier.cluster.arrive"] = arriveAtCluster;
  table["barrier.cluster.wait"] = waitForCluster;
  table["fence"] = table["membar"] = fence;
  table["fence.proxy.async"] = fenceProxy;
  table["griddepcontrol.wait"] = [](Decoder &) {
    return [](Step &step) { step.warp.afterPrevious |= step.lanes; };
  };
  // A launch starts only when the one before it has ended, and there is no clock to sleep by.
  table["griddepcontrol.launch_dependents"] = [](Decoder &) { return [](Step &) {}; };
  table["nanosleep.u32"] = [](Decoder &decoder) {
    decoder.source(u32);
    return [](Step &) {};
  };
}

} // namespace tilec::sim
