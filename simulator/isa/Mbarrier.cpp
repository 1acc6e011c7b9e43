//===- Mbarrier.cpp - Barriers in shared memory that count arrivals and bytes -===//
#include "simulator/machine/Memory.h"

#include <cstring>

namespace tilec::sim {
namespace {

/// What a live mbarrier's eight bytes hold, so that overwriting one is noticed.
constexpr std::uint64_t liveMark = 0xffff'6d62'ffff'6172;
constexpr std::int64_t largestCount = (1 << 20) - 1;

AddressOperand takeModifiers(Decoder &decoder) {
  decoder.ignore({"release", "acquire", "cta", "cluster", "b64"});
  return decoder.space();
}

/// Calls `visit(lanes, barrier, place)` for each mbarrier that the active lanes name.
template <typename Visit>
void forEachBarrier(Step &step, const AddressOperand &address, Visit visit) {
  forEachValue(step[address.base], step.lanes, [&](Mask lanes, std::uint64_t) {
    Place place = locateShared(step, firstLane(lanes), address, 8, 8);
    visit(lanes, mbarrierAt(step, lanes, place), place);
  });
}

void arriveOnce(Mbarrier &barrier, std::int64_t count) {
  barrier.pending -= count;
  barrier.settle();
}

std::string tooManyArrivals(const Mbarrier &barrier, std::uint32_t address) {
  return text("the mbarrier at ", hex(address), " gets more than its ", barrier.expected,
              " arrivals in phase ", barrier.phase);
}

Action initialise(Decoder &decoder, bool live) {
  AddressOperand address = decoder.address(takeModifiers(decoder));
  Register count = live ? decoder.source(u32) : sink;
  return [=](Step &step) {
    auto places = accessMemory(step, step.lanes, address, 8, Use::Write);
    for (int lane : Lanes{step.lanes}) {
      auto expected = std::int64_t(u32.extend(step[count][lane]));
      if (places[lane].block != &step.block)
        step.fail(lane, "the address is outside this block's shared memory");
      if (live && (expected < 1 || expected > largestCount))
        step.fail(lane, text("an mbarrier cannot count ", expected, " arrivals"));
      Mbarrier &barrier = step.block.mbarriers[places[lane].address];
      if (!barrier.inFlight.empty())
        step.fail(lane, "write to an mbarrier while an asynchronous copy may still own it");
      barrier = {step.block.cluster.newAgent(), expected, expected};
      std::uint64_t mark = live ? liveMark : 0;
      std::memcpy(places[lane].data, &mark, 8);
    }
  };
}

Action arrive(Decoder &decoder, bool drops) {
  bool expects = decoder.take("expect_tx"), relaxed = decoder.take("relaxed");
  decoder.take("noComplete");
  AddressOperand space = takeModifiers(decoder);
  Register state = decoder.destination();
  AddressOperand address = decoder.address(space);
  Register amount = expects || decoder.more() ? decoder.source(u32) : decoder.program.constant(1);
  return [=](Step &step) {
    forEachBarrier(step, address, [&](Mask lanes, Mbarrier &barrier, const Place &place) {
      if (relaxed)
        barrier.current.join(step.warp.fenced);
      else
        step.warp.knowledge.release(lanes, barrier.current);
      for (int lane : Lanes{lanes}) {
        auto value = std::int64_t(u32.extend(step[amount][lane]));
        std::int64_t count = expects ? 1 : value;
        if (count > barrier.pending)
          step.fail(lane, tooManyArrivals(barrier, place.address));
        barrier.bytes += expects ? value : 0;
        if (barrier.bytes > largestCount)
          step.fail(lane, text("an mbarrier cannot count ", barrier.bytes, " bytes"));
        barrier.expected -= drops ? count : 0;
        step.at(state, lane) = barrier.phase;
        arriveOnce(barrier, count);
      }
    });
    ++step.machine.progress;
  };
}

Action countBytes(Decoder &decoder, int sign) {
  decoder.take("relaxed");
  AddressOperand address = decoder.address(takeModifiers(decoder));
  return [=, amount = decoder.source(u32)](Step &step) {
    forEachBarrier(step, address, [&](Mask lanes, Mbarrier &barrier, const Place &) {
      for (int lane : Lanes{lanes}) {
        barrier.bytes += sign * std::int64_t(u32.extend(step[amount][lane]));
        barrier.settle();
      }
    });
    ++step.machine.progress;
  };
}

/// Both waits block until the phase is over, and give false only when nothing else can run. The
/// state that an arrival returns is its phase, so it serves as a parity too.
Action wait(Decoder &decoder) {
  decoder.take("parity");
  bool relaxed = decoder.take("relaxed");
  AddressOperand space = takeModifiers(decoder);
  Register result = decoder.destination();
  AddressOperand address = decoder.address(space);
  Register parity = decoder.source(u32);
  if (decoder.more())
    decoder.source(u32); // A time limit.
  return [=](Step &step) {
    forEachBarrier(step, address, [&](Mask lanes, Mbarrier &barrier, const Place &place) {
      Mask odd = step.where({parity}), over = lanes & (barrier.phase % 2 ? ~odd : odd);
      Mask blocked = lanes & ~over & ~step.warp.impatient;
      step.warp.impatient &= ~lanes;
      if (!relaxed)
        step.warp.knowledge.acquire(over, barrier.completed);
      for (int lane : Lanes{lanes & ~blocked})
        step.at(result, lane) = over >> lane & 1;
      barrier.wanted |= over != lanes;
      if (blocked)
        step.wait(blocked, [&] {
          return text("phase ", barrier.phase, " of the mbarrier at ", hex(place.address),
                      ", which lacks ", barrier.pending, " of its ", barrier.expected,
                      " arrivals and ", barrier.bytes, " bytes");
        });
    });
  };
}

/// An arrival that happens when the thread's earlier `cp.async` copies have.
Action arriveAfterCopies(Decoder &decoder) {
  bool counted = decoder.take("noinc");
  AddressOperand address = decoder.address(takeModifiers(decoder));
  return [=](Step &step) {
    forEachBarrier(step, address, [&](Mask lanes, Mbarrier &barrier, const Place &place) {
      for (int lane : Lanes{lanes}) {
        auto describe = [&block = step.block, &warp = step.warp, lane, pc = step.pc](
                            std::string_view what) { return report(block, warp, lane, pc, what); };
        Queue &queue = queueOf(step, step.warp.copies, lane);
        auto land = [&barrier, &queue, describe, last = queue.issued, at = place.address] {
          if (barrier.pending < 1)
            throw Fault(describe("error: " + tooManyArrivals(barrier, at)));
          queue.finish(last);
          barrier.current.raise(queue.agent, last);
          arriveOnce(barrier, 1);
        };
        barrier.pending += !counted;
        barrier.inFlight.push_back({land, describe});
      }
    });
    ++step.machine.progress;
  };
}

} // namespace

Mbarrier &mbarrierAt(const Step &step, Mask lanes, const Place &place) {
  auto found = place.block->mbarriers.find(place.address);
  if (found == place.block->mbarriers.end() || std::memcmp(place.data, &liveMark, 8) != 0)
    step.fail(firstLane(lanes), text("the mbarrier at ", hex(place.address),
                                     " is not initialised, or has been overwritten"));
  place.block->shared.check(step, lanes, step.access(lanes, Use::Read), place.address, 8);
  return found->second;
}

void addMbarriers(Table &table) {
  table["mbarrier.init"] = [](Decoder &decoder) { return initialise(decoder, true); };
  table["mbarrier.inval"] = [](Decoder &decoder) { return initialise(decoder, false); };
  table["mbarrier.arrive"] = [](Decoder &decoder) { return arrive(decoder, false); };
  table["mbarrier.arrive_drop"] = [](Decoder &decoder) { return arrive(decoder, true); };
  table["mbarrier.expect_tx"] = [](Decoder &decoder) { return countBytes(decoder, 1); };
  table["mbarrier.complete_tx"] = [](Decoder &decoder) { return countBytes(decoder, -1); };
  table["mbarrier.try_wait"] = table["mbarrier.test_wait"] = wait;
  table["cp.async.mbarrier.arrive"] = arriveAfterCopies;
}

} // namespace tilec::sim
