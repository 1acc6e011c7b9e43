//===- Matrix.cpp - A warp's matrix loads, stores and products ------------===//
#include "simulator/isa/Fragments.h"
#include "simulator/machine/Memory.h"

#include <cstring>

namespace tilec::sim {
namespace {

void takeAligned(Decoder &decoder) {
  decoder.ignore({"sync", "aligned"});
  decoder.instruction.company = Instruction::Company::WholeWarp;
}

/// Lanes `8i` to `8i + 7` give the addresses of the rows of the 8 x 8 matrix in register `i`.
Action moveMatrices(Decoder &decoder, Use use) {
  takeAligned(decoder);
  decoder.takeOne({"m8n8"});
  decoder.takeOne({"b16"});
  int count = 1 << decoder.takeOne({"x1", "x2", "x4"});
  bool transposed = decoder.take("trans");
  std::vector<Register> rows;
  if (use == Use::Read)
    rows = decoder.destinations(count);
  AddressOperand address = decoder.address(decoder.space());
  if (use == Use::Write)
    rows = decoder.sources(u32, count);

  return [=](Step &step) {
    auto places = accessMemory(step, allLanes >> (32 - 8 * count), address, 16, use);
    for (int lane = 0; lane < 8 * count; ++lane)
      if (!places[lane].block)
        step.fail(lane, "the address is outside shared memory");
    for (int i = 0; i < count; ++i)
      for (int lane = 0; lane < 32; ++lane)
        for (int half = 0; half < 2; ++half) {
          int row = lane / 4, column = lane % 4 * 2 + half;
          if (transposed)
            std::swap(row, column);
          std::byte *memory = places[8 * i + row].data + 2 * column;
          std::byte *held = reinterpret_cast<std::byte *>(&step.at(rows[i], lane)) + 2 * half;
          std::memcpy(use == Use::Read ? held : memory, use == Use::Read ? memory : held, 2);
        }
  };
}

Action transposeMatrix(Decoder &decoder) {
  takeAligned(decoder);
  decoder.ignore({"m8n8", "trans", "b16"});
  Register result = decoder.destination(), a = decoder.source(u32);
  return [=](Step &step) {
    step.set(result, [&](int lane) {
      auto element = [&](int row) {
        return step[a][row * 4 + lane / 8] >> lane / 4 % 2 * 16 & 0xffff;
      };
      return element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    });
  };
}

Action multiply(Decoder &decoder) {
  takeAligned(decoder);
  auto [m, n, k] = decoder.shape();
  bool saturate = decoder.take("satfinite"), usual = decoder.take("row") && decoder.take("col");
  decoder.take("rn");
  Type dType = decoder.type(), aType = decoder.type(), bType = decoder.type(),
       cType = decoder.type();
  int run = 4 * elementsPerRegister(aType); // The columns of A that one register spans.
  if (!usual || n != 8 || aType.bits != bType.bits || aType.bits < 8 || k % run ||
      !(m == 16 ? k <= 4 * run : m == 8 && k == run) || dType.bits < 16 || cType.bits < 16)
    decoder.unknown();
  auto registers = [](int elements, Type type) {
    return elements / 32 / elementsPerRegister(type);
  };
  std::vector<Register> d = decoder.destinations(registers(m * n, dType));
  std::vector<Register> a = decoder.sources(aType, registers(m * k, aType));
  std::vector<Register> b = decoder.sources(bType, registers(k * n, bType));
  std::vector<Register> c = decoder.sources(cType, registers(m * n, cType));
  return [=](Step &step) {
    Product product(m, n, k);
    product.readA(step, a, aType);
    product.readB(step, b, bType);
    product.readSum(step, c, cType);
    product.multiply(step);
    product.writeSum(step, d, dType, saturate);
  };
}

} // namespace

void addMatrixInstructions(Table &table) {
  table["ldmatrix"] = [](Decoder &decoder) { return moveMatrices(decoder, Use::Read); };
  table["stmatrix"] = [](Decoder &decoder) { return moveMatrices(decoder, Use::Write); };
  table["movmatrix"] = transposeMatrix;
  table["mma"] = multiply;
}

} // namespace tilec::sim
