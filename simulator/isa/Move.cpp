//===- Move.cpp - Moves, and conversions between address spaces -----------===//
#include "simulator/machine/Memory.h"

namespace tilec::sim {
namespace {

Action move(Decoder &decoder) {
  Type type = decoder.type();
  // The parts of a list share the bits of one value, lowest first.
  auto partsAhead = [&] {
    size_t count = decoder.peek().kind == Operand::List ? decoder.peek().items.size() : 1;
    if (count != 1 && count != 2 && count != 4)
      decoder.fail("packs 2 or 4 parts");
    return count;
  };
  std::vector<Register> to = decoder.destinations(partsAhead());
  std::vector<Register> from = decoder.sources(type, partsAhead());
  if (to.size() == 1 && from.size() == 1) {
    decoder.instruction.role = Instruction::Role::Move;
    return [to = to[0], from = from[0]](Step &step) {
      step.set(to, [&](int lane) { return step[from][lane]; });
    };
  }
  if (type.bits < 16)
    decoder.unknown();
  return [=](Step &step) {
    Type part{Type::Bits, type.bits / int(from.size())};
    Row whole{};
    for (size_t i = 0; i < from.size(); ++i)
      for (int lane = 0; lane < 32; ++lane)
        whole[lane] |= part.extend(step[from[i]][lane]) << i * part.bits;
    for (size_t i = 0; i < to.size(); ++i)
      step.set(to[i], [&](int lane) { return whole[lane] >> i * type.bits / to.size(); });
  };
}

Action convertAddress(Decoder &decoder) {
  bool fromGeneric = decoder.take("to");
  Space space = decoder.space().space;
  Type type = decoder.type();
  if (space == Space::Generic)
    decoder.unknown();
  Register result = decoder.destination(), address = decoder.source(type);
  std::uint64_t shift = fromGeneric ? -windowOf(space) : windowOf(space);
  return [=](Step &step) {
    step.set(result, [&](int lane) { return type.extend(step[address][lane]) + shift; });
  };
}

Action isInSpace(Decoder &decoder) {
  Space space = decoder.space().space;
  Register result = decoder.destination(), address = decoder.source(u64);
  return [=](Step &step) {
    step.set(result, [&](int lane) { return Space(step[address][lane] >> 56) == space; });
  };
}

Action mapToBlock(Decoder &decoder) {
  decoder.take("shared::cluster");
  Type type = decoder.type();
  Register result = decoder.destination(), address = decoder.source(type);
  Register rank = decoder.source(u32);
  return [=](Step &step) {
    step.set(result, [&](int lane) {
      std::uint64_t tag = std::min<std::uint64_t>(u32.extend(step[rank][lane]) + 1, 0xff);
      return (step[address][lane] & ~(0xffULL << rankShift)) | tag << rankShift;
    });
  };
}

} // namespace

void addMoves(Table &table) {
  table["mov"] = move;
  table["cvta"] = convertAddress;
  table["isspacep"] = isInSpace;
  table["mapa"] = mapToBlock;
}

} // namespace tilec::sim
