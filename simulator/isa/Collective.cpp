//===- Collective.cpp - Shuffles, votes and other instructions of a whole warp -===//
#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

#include <algorithm>

namespace tilec::sim {
namespace {

Mask groupOf(const Step &step, Register members, int lane) {
  return Mask(step[members][lane]) & step.lanes;
}

Action shuffle(Decoder &decoder) {
  enum { Up, Down, Butterfly, Index };
  int mode = decoder.takeOne({"up", "down", "bfly", "idx"});
  Type type = decoder.type();
  auto [result, valid] = decoder.destinationPair();
  Register value = decoder.source(type), b = decoder.source(u32), c = decoder.source(u32);
  Register members = decoder.members();
  return [=](Step &step) {
    Mask inRange = 0;
    step.set(result, [&](int lane) {
      int operand = step[b][lane] & 31, segment = step[c][lane] >> 8 & 31;
      int bound = (lane & segment) | (int(step[c][lane]) & 31 & ~segment);
      int from = std::array{lane - operand, lane + operand, lane ^ operand,
                            (lane & segment) | (operand & ~segment)}[mode];
      if (mode == Up ? from < bound : from > bound)
        return step[value][lane];
      inRange |= bit(lane);
      return groupOf(step, members, lane) & bit(from) ? step[value][from] : ~std::uint64_t(0);
    });
    step.set(valid, [&](int lane) { return inRange >> lane & 1; });
  };
}

Action vote(Decoder &decoder) {
  int mode = decoder.takeOne({"all", "any", "uni", "ballot"});
  decoder.type();
  Register result = decoder.destination();
  Condition condition = decoder.condition();
  Register members = decoder.members();
  return [=](Step &step) {
    Mask all = step.where(condition);
    step.set(result, [&](int lane) {
      Mask group = groupOf(step, members, lane), yes = all & group;
      return std::array<Mask, 4>{yes == group, yes != 0, yes == group || !yes, yes}[mode];
    });
  };
}

Action match(Decoder &decoder) {
  bool all = decoder.takeOne({"any", "all"});
  if (!decoder.take("sync"))
    decoder.unknown();
  Type type = decoder.type();
  auto [result, agreed] = decoder.destinationPair();
  Register value = decoder.source(type), members = decoder.members();
  return [=](Step &step) {
    Mask unanimous = 0;
    step.set(result, [&](int lane) {
      Mask group = groupOf(step, members, lane), same = 0;
      for (int other : Lanes{group})
        same |= Mask(type.extend(step[value][other] ^ step[value][lane]) == 0) << other;
      unanimous |= Mask(same == group) << lane;
      return all && same != group ? 0 : same;
    });
    step.set(agreed, [&](int lane) { return unanimous >> lane & 1; });
  };
}

Action reduce(Decoder &decoder) {
  int operation = decoder.takeOne({"add", "min", "max", "and", "or", "xor"});
  Type type = decoder.type();
  if (type.isFloat() || type.bits != 32)
    decoder.unknown();
  Register result = decoder.destination(), value = decoder.source(type);
  Register members = decoder.members();
  return [=](Step &step) {
    step.set(result, [&](int lane) {
      auto a = std::int64_t(type.extend(step[value][lane]));
      for (int other : Lanes{groupOf(step, members, lane) & ~bit(lane)}) {
        auto b = std::int64_t(type.extend(step[value][other]));
        a = std::array{a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b}[operation];
      }
      return a;
    });
  };
}

Action elect(Decoder &decoder) {
  auto [leader, chosen] = decoder.destinationPair();
  Register members = decoder.members();
  return [=](Step &step) {
    step.set(chosen, [&](int lane) { return firstLane(groupOf(step, members, lane)) == lane; });
    step.set(leader, [&](int lane) { return firstLane(groupOf(step, members, lane)); });
  };
}

Action activeMask(Decoder &decoder) {
  decoder.type();
  return [result = decoder.destination()](Step &step) {
    step.set(result, [&](int) { return step.lanes; });
  };
}

/// Warps hand registers to each other through a pool, and one that wants more waits for them.
Action setRegisterLimit(Decoder &decoder) {
  decoder.takeOne({"inc", "dec"});
  decoder.ignore({"sync", "aligned", "u32"});
  decoder.instruction.company = Instruction::Company::WholeWarp;
  int limit = int(decoder.immediate(24, 256));
  if (limit % 8)
    decoder.fail("needs a multiple of 8");
  return [=](Step &step) {
    int more = limit - step.warp.registerLimit;
    if (more > step.block.spareRegisters)
      return step.wait(step.lanes, [&] {
        return text(more, " more registers a thread, of which other warps have given up ",
                    step.block.spareRegisters);
      });
    step.block.spareRegisters -= more;
    step.warp.registerLimit = limit;
  };
}

} // namespace

void addWarpCollectives(Table &table) {
  table["shfl.sync"] = shuffle;
  table["vote.sync"] = vote;
  table["match"] = match;
  table["redux.sync"] = reduce;
  table["elect.sync"] = elect;
  table["activemask"] = activeMask;
  table["setmaxnreg"] = setRegisterLimit;
}

} // namespace tilec::sim
