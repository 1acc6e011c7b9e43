//===- Semantics.cpp - What a load, store or atomic orders in global memory -===//
#include "simulator/isa/Semantics.h"

namespace tilec::sim {

Semantics::Semantics(Decoder &decoder, Use use, bool returns) : use(use), returns(returns) {
  enum { Weak, Volatile, Relaxed, Acquire, Release, Both };
  int order = decoder.takeAny({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  decoder.ignore({"cta", "cluster", "gpu", "sys"});
  atomic = use == Use::Update || order > Weak;
  acquires = order == Acquire || order == Both;
  releases = order == Release || order == Both;
}

void Semantics::acquire(Step &step, const Places &places) const {
  const auto &released = step.machine.global.released;
  if (!atomic || !returns || released.empty())
    return;
  Published last;
  Mask lanes = 0;
  auto learn = [&] {
    if (!acquires)
      step.warp.observed.join(last);
    else if (lanes)
      step.warp.knowledge.acquire(lanes, Clock(last, step.block.cluster.index));
  };
  for (int lane : Lanes{step.lanes}) {
    auto found = released.find(places[lane].data);
    if (found == released.end())
      continue;
    if (found->second != last) {
      learn();
      last = found->second;
      lanes = 0;
    }
    lanes |= bit(lane);
  }
  learn();
}

Mask Semantics::check(const Step &step, int lane, const Place &place, int bytes,
                      const std::byte *written) const {
  if (place.space != Space::Global || (!written && !place.writable))
    return 0;
  const Knowledge &knowledge = step.warp.knowledge;
  return step.machine.global.visit({step.block.cluster, step.access(step.lanes, use), lane,
                                    knowledge.of(lane), &knowledge, atomic, atomic && returns},
                                   place.data, bytes, written);
}

void Semantics::release(Step &step, const Places &places) const {
  if (!atomic || use == Use::Read)
    return;
  Published own = step.warp.published;
  if (releases) {
    Clock clock;
    step.warp.knowledge.release(step.lanes, clock);
    own = clock.publish(step.block.cluster.index);
  }
  // An update passes on the releases before it, and a store does not.
  if (own.empty() && use == Use::Update)
    return;
  // Places that were equal stay one copy, which keeps later joins short.
  Published before, after = own;
  for (int lane : Lanes{step.lanes}) {
    if (places[lane].space != Space::Global)
      continue;
    Published &left = step.machine.global.released[places[lane].data];
    if (use == Use::Update && left != before && left != after) {
      after = before = left;
      after.join(own);
    }
    left = after;
  }
}

} // namespace tilec::sim
