//===- Ordering.cpp - Happens-before, as vector clocks --------------------===//
#include "simulator/machine/Ordering.h"

#include <algorithm>

namespace tilec::sim {

Clock::Clock(const Published &published, std::uint64_t cluster) : others(published) {
  for (Time time : published.timesOf(cluster))
    times.insert(times.end(), {time, 0});
}

void Clock::raise(Agent agent, Time time) {
  size_t index = 2 * size_t(agent);
  if (index >= times.size())
    times.resize(index + 2);
  times[index] = std::max(times[index], time);
}

void Clock::join(const Clock &other) {
  if (times.size() < other.times.size())
    times.resize(other.times.size());
  std::transform(other.times.begin(), other.times.end(), times.begin(), times.begin(),
                 [](Time a, Time b) { return std::max(a, b); });
  others.join(other.others);
}

void Clock::fence() {
  for (size_t i = 0; i < times.size(); i += 2)
    times[i + 1] = times[i];
}

Published Clock::publish(std::uint64_t cluster) const {
  std::vector<Time> own(times.size() / 2);
  for (Agent agent = 0; agent < own.size(); ++agent)
    own[agent] = at(agent);
  Published all = others;
  all.join({cluster, own});
  return all;
}

const Clock &Knowledge::of(int lane) const {
  return std::ranges::find_if(views, [&](const View &view) { return view.lanes & bit(lane); })
      ->clock;
}

template <typename Change>
void Knowledge::update(Mask lanes, Change change) {
  for (size_t i = 0, count = views.size(); i < count; ++i) {
    if (!(views[i].lanes & lanes))
      continue;
    if (Mask others = views[i].lanes & ~lanes) {
      views.push_back({others, views[i].clock});
      views[i].lanes &= lanes;
    }
    change(views[i]);
  }
}

void Knowledge::addOwn(Mask lanes, Clock &clock) const {
  clock.raise(first + allReads, convergedAt);
  for (int lane : Lanes{lanes})
    clock.raise(first + lane, now);
}

void Knowledge::release(Mask lanes, Clock &into) {
  for (const View &view : views)
    if (view.lanes & lanes)
      into.join(view.clock);
  addOwn(lanes, into);
  ++now;
}

void Knowledge::acquire(Mask lanes, const Clock &from) {
  update(lanes, [&](View &view) { view.clock.join(from); });
}

void Knowledge::learn(Mask lanes, Agent agent, Time time) {
  for (const View &view : views)
    if (view.clock.at(agent) >= time)
      lanes &= ~view.lanes;
  update(lanes, [&](View &view) { view.clock.raise(agent, time); });
}

void Knowledge::share(Mask lanes) {
  View shared{lanes, {}};
  release(lanes, shared.clock);
  for (View &view : views)
    view.lanes &= ~lanes;
  std::erase_if(views, [](const View &view) { return !view.lanes; });
  views.push_back(std::move(shared));
}

void Knowledge::fenceProxy(Mask lanes) {
  // A fence covers its own thread's accesses and not its neighbour's, so the lanes part here.
  for (int lane : Lanes{lanes})
    update(bit(lane), [&](View &view) {
      addOwn(view.lanes, view.clock);
      view.clock.fence();
    });
  ++now;
}

} // namespace tilec::sim
