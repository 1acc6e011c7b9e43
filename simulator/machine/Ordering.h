//===- Ordering.h - Happens-before, as vector clocks ----------------------===//
//
// An agent is anything that accesses memory on its own time: a thread,
// a thread's queue of copies, a warp's `wgmma`s, the copies that signal one
// mbarrier. Each access is stamped with its agent's time, and a clock holds the
// latest time of each agent that is known to be in the past.
//
//   thread 0                      thread 32, which knows
//   st.shared     at time 1       {}
//   bar.arrive    releases 0:1    {}
//   st.shared     at time 2       bar.sync: {0:1}, so it may read only the first
//
// A second time for each agent says how far its accesses are also behind a
// proxy fence. That is the one that TMA and `wgmma` must go by.
//
// Agents are numbered within a cluster. Those of other clusters are known only
// through atomics in global memory, and are kept apart.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "simulator/machine/Lanes.h"
#include "simulator/machine/Published.h"

#include <vector>

namespace tilec::sim {

class Clock {
public:
  Clock() = default;
  /// What `published` tells the agents of `cluster`.
  Clock(const Published &published, std::uint64_t cluster);

  Time at(Agent agent, bool fenced = false) const {
    size_t index = 2 * size_t(agent) + fenced;
    return index < times.size() ? times[index] : 0;
  }
  Time atOther(std::uint64_t cluster, Agent agent) const { return others.at(cluster, agent); }
  void raise(Agent agent, Time time);
  void join(const Clock &other);
  /// Puts all that is known behind a proxy fence.
  void fence();
  /// For the whole grid, if this is a clock of `cluster`.
  Published publish(std::uint64_t cluster) const;

private:
  std::vector<Time> times;
  Published others;
};

/// What the lanes of one warp know. Lanes share a clock until they synchronise apart.
class Knowledge {
public:
  /// A warp has an agent for each lane. One more stands for the reads of all of them: a load has
  /// its value by the time the warp next acts as one, so from then on any lane can vouch for it.
  static constexpr Agent agents = 33, allReads = 32;

  struct View {
    Mask lanes;
    Clock clock;
  };

  explicit Knowledge(Agent first) : first(first) {}

  const Clock &of(int lane) const;
  /// Adds to `into` what these lanes know and have done.
  void release(Mask lanes, Clock &into);
  void acquire(Mask lanes, const Clock &from);
  void learn(Mask lanes, Agent agent, Time time);
  /// Lets each of these lanes know what all of them do.
  void share(Mask lanes);
  void fenceProxy(Mask lanes);
  /// Notes that all live lanes have executed an instruction together.
  void converge() { convergedAt = now++; }

  const Agent first;
  Time now = 1, convergedAt = 0;
  std::vector<View> views{{allLanes, {}}};

private:
  void addOwn(Mask lanes, Clock &clock) const;
  template <typename Change>
  void update(Mask lanes, Change change);
};

} // namespace tilec::sim
