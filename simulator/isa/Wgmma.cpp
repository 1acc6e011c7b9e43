//===- Wgmma.cpp - A warpgroup's asynchronous matrix products -------------===//
//
// Each warp computes its own 16 rows at once, but the product owns its
// registers and shared operands until that warp has waited for it. Every way
// to tell the difference from finishing at the wait is reported.
//
//===----------------------------------------------------------------------===//
#include "simulator/isa/Fragments.h"
#include "simulator/machine/Memory.h"

#include <cstring>

namespace tilec::sim {
namespace {

/// An operand in shared memory: `extent` rows (of A) or columns (of B) by 32 bytes of k.
struct Descriptor {
  std::uint32_t start, leading, stride, swizzle;

  Descriptor(const Step &step, Register row) {
    std::uint64_t bits = step.uniform(row, u64, "a matrix descriptor");
    start = (bits & 0x3fff) * 16;
    leading = (bits >> 16 & 0x3fff) * 16;
    stride = (bits >> 32 & 0x3fff) * 16;
    swizzle = std::array{0, 128, 64, 32}[bits >> 62];
    if (bits >> 49 & 7)
      step.fail("the simulator does not model a matrix descriptor's base offset");
  }

  /// The 16 bytes of row `mn` that are the `half`th along k.
  std::uint32_t kMajor(int mn, int half) const {
    std::uint32_t inner = swizzle ? mn % 8 * swizzle + half * 16 : mn % 8 * 16 + half * leading;
    return swizzled(start + mn / 8 * stride + inner, swizzle);
  }
  /// The 8 elements of 16 bits from `mn` on, at `k`.
  std::uint32_t mnMajor(int mn, int k) const {
    if (!swizzle)
      return start + mn / 8 * stride + k / 8 * leading + k % 8 * 16;
    return swizzled(start + 2 * mn / swizzle * leading + 2 * mn % swizzle + k / 8 * stride +
                        k % 8 * swizzle,
                    swizzle);
  }
};

[[noreturn]] void reportOwned(const Step &step, Register row, const char *verb) {
  step.fail(firstLane(step.lanes),
            text(verb, " of register `", step.machine.program.registerNames[row],
                 "` while a `wgmma` may still own it"),
            report(step.block, step.warp, firstLane(step.lanes),
                   step.warp.registerStates[row].ownerPc, "note: that `wgmma` is here"));
}

bool isOwned(const Warp &warp, Register row) {
  return warp.registerStates[row].ownedUntil > warp.products.waited;
}

struct Wgmma {
  int n, k;
  Type dType, aType, bType;
  bool saturate;
  std::vector<Register> d, a; ///< `a` is empty if A is in shared memory.
  Register aDescriptor = sink, bDescriptor = sink;
  Condition accumulates{sink};
  int sign = 1;
  bool transposeA = false, transposeB = false;

  void own(Step &step, const std::vector<Register> &rows, bool accumulator) const {
    Warp &warp = step.warp;
    for (Register row : rows) {
      RegisterState &state = warp.registerStates[row];
      if (isOwned(warp, row) && state.accumulator != accumulator)
        reportOwned(step, row, accumulator ? "write" : "read");
      if (state.touchedAtFence == warp.productFences)
        step.fail(text("`wgmma` needs a `wgmma.fence` before it can own register `",
                       step.machine.program.registerNames[row], "`"));
      state = {warp.products.issued, step.pc, accumulator, state.touchedAtFence};
    }
  }

  /// Checks `extent` rows, and calls `put(row, k, value)` for those from `begin` to `end`.
  template <typename Put>
  void readShared(Step &step, Register row, Type type, bool transposed, int extent, int begin,
                  int end, Put put) const {
    Descriptor descriptor(step, row);
    SharedMemory &memory = step.block.shared;
    const Queue &queue = step.warp.products;
    MemoryAccess access = step.backgroundAccess(0, Use::Read, queue.agent, queue.issued, true);
    int size = type.bytes(), perChunk = 16 / size;
    for (int chunk = 0; chunk < 2 * extent; ++chunk) {
      int mn = transposed ? chunk / 16 * 8 : chunk / 2;
      int at = transposed ? chunk % 16 : chunk % 2 * perChunk;
      std::uint32_t address =
          transposed ? descriptor.mnMajor(mn, at) : descriptor.kMajor(mn, chunk % 2);
      if (address < sharedStart || address + 16 > memory.data.size())
        step.fail(text("a matrix descriptor reaches ", hex(address), ", outside shared memory"));
      memory.check(step, allLanes, access, address, 16);
      if (mn < begin || mn >= end)
        continue;
      memory.record(access, address, 16);
      __uint128_t elements;
      std::memcpy(&elements, &memory.data[address], 16);
      for (int i = 0; i < perChunk; ++i, elements >>= 8 * size) {
        put(mn - begin + (transposed ? i : 0), at + (transposed ? 0 : i), toDouble(elements, type));
      }
    }
  }

  void operator()(Step &step) const {
    if (size_t(step.warp.index | 3) >= step.block.warps.size())
      step.fail("`wgmma` needs a whole warpgroup of 128 threads");
    step.warp.products.issue(step.pc);
    own(step, a, false);
    own(step, d, true);

    Product product(16, n, k);
    int top = step.warp.index % 4 * 16;
    if (a.empty())
      readShared(step, aDescriptor, aType, transposeA, 64, top, top + 16,
                 [&](int row, int at, double value) { product.a[row * k + at] = value; });
    else
      product.readA(step, a, aType);
    readShared(step, bDescriptor, bType, transposeB, n, 0, n,
               [&](int column, int at, double value) { product.b[at * n + column] = value; });
    for (double &value : product.a)
      value *= sign;
    if (Mask adding = step.where(accumulates); adding == allLanes)
      product.readSum(step, d, dType);
    else if (adding)
      step.fail("the lanes of a warp disagree on whether a `wgmma` accumulates");
    product.multiply(step);
    product.writeSum(step, d, dType, saturate);
  }
};

void takeAligned(Decoder &decoder) {
  decoder.ignore({"sync", "aligned"});
  decoder.instruction.company = Instruction::Company::WholeWarp;
  decoder.program.usesWgmma = true;
}

Action multiply(Decoder &decoder) {
  takeAligned(decoder);
  decoder.instruction.role = Instruction::Role::Product;
  auto [m, n, k] = decoder.shape();
  Wgmma op{n, k, decoder.type(), decoder.type(), decoder.type(), decoder.take("satfinite")};
  if (m != 64 || n % 8 || n > 256 || op.aType.bits != op.bType.bits || op.aType.bits % 8 ||
      op.aType.bits > 32 || k != 256 / op.aType.bits ||
      (op.dType != f32 && op.dType != f16 && op.dType != s32))
    decoder.unknown();
  op.d = decoder.destinations(n / 2 / elementsPerRegister(op.dType));
  if (decoder.peek().kind == Operand::List)
    op.a = decoder.sources(u32, 4);
  else
    op.aDescriptor = decoder.source(u64);
  op.bDescriptor = decoder.source(u64);
  op.accumulates = decoder.condition();
  for (int i = 0; op.aType.isFloat() && i < 2; ++i)
    op.sign *= decoder.immediate(-1, 1) < 0 ? -1 : 1;
  if (op.aType.bits == 16) {
    op.transposeA = op.a.empty() && decoder.immediate(0, 1);
    op.transposeB = decoder.immediate(0, 1);
  }
  return op;
}

} // namespace

void checkProductRegisters(Step &step, const Instruction &instruction) {
  Warp &warp = step.warp;
  std::vector<RegisterState> &states = warp.registerStates;
  if (instruction.role == Instruction::Role::Product)
    return;
  // `ptxas` gives both sides of such a move one register, so an accumulator's copy is owned too.
  if (instruction.role == Instruction::Role::Move) {
    Register to = instruction.writes[0];
    bool renames = !instruction.reads.empty();
    if (isOwned(warp, to) && !(renames && isOwned(warp, instruction.reads[0])))
      reportOwned(step, to, "write");
    RegisterState copy = renames ? states[instruction.reads[0]] : RegisterState();
    // Anyone may read a left operand, so its copy is an ordinary register.
    copy.ownedUntil = copy.accumulator || isOwned(warp, to) ? copy.ownedUntil : 0;
    states[to] = copy;
    return;
  }
  for (Register row : instruction.reads) {
    if (!states[row].accumulator)
      continue;
    if (isOwned(warp, row))
      reportOwned(step, row, "read");
    states[row].touchedAtFence = warp.productFences;
  }
  for (Register row : instruction.writes) {
    if (isOwned(warp, row))
      reportOwned(step, row, "write");
    states[row] = {.touchedAtFence = warp.productFences};
  }
}

void addWgmma(Table &table) {
  table["wgmma.mma_async"] = multiply;
  table["wgmma.fence"] = [](Decoder &decoder) {
    takeAligned(decoder);
    return [](Step &step) { ++step.warp.productFences; };
  };
  table["wgmma.commit_group"] = [](Decoder &decoder) {
    takeAligned(decoder);
    return [](Step &step) { step.warp.products.commit(); };
  };
  table["wgmma.wait_group"] = [](Decoder &decoder) {
    takeAligned(decoder);
    return [pending = decoder.immediate(0, Queue::depth - 1)](Step &step) {
      Queue &queue = step.warp.products;
      queue.waited = std::max(queue.waited, queue.before(pending));
      step.warp.knowledge.learn(allLanes, queue.agent, queue.waited);
    };
  };
}

} // namespace tilec::sim
