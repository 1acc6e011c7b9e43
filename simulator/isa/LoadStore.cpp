//===- LoadStore.cpp - Loads, stores and atomics --------------------------===//
#include "simulator/isa/Semantics.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim {
namespace {

/// There are no caches here.
void ignoreHints(Decoder &decoder) {
  decoder.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_normal",
                  "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate",
                  "L2::64B", "L2::128B", "L2::256B"});
}

struct Vector {
  Type type;
  int count;

  explicit Vector(Decoder &decoder)
      : type(decoder.type()), count(1 << (decoder.takeAny({"v2", "v4", "v8"}) + 1)) {
    if (type.bytes() == 0 || bytes() > 16)
      decoder.unknown();
  }
  int bytes() const { return type.bytes() * count; }
  std::uint64_t read(const std::byte *data, int index) const {
    std::uint64_t value = 0;
    std::memcpy(&value, data + index * type.bytes(), type.bytes());
    return type.extend(value);
  }
  void write(std::byte *data, int index, std::uint64_t value) const {
    std::memcpy(data + index * type.bytes(), &value, type.bytes());
  }
};

void skipCachePolicy(Decoder &decoder) {
  if (decoder.take("L2::cache_hint"))
    decoder.source(u64);
}

Action load(Decoder &decoder) {
  Semantics semantics(decoder, Use::Read, /*returns=*/true);
  ignoreHints(decoder);
  Vector vector(decoder);
  std::vector<Register> results = decoder.destinations(vector.count);
  AddressOperand address = decoder.address(decoder.space());
  skipCachePolicy(decoder);
  return [=](Step &step) {
    auto places = accessMemory(step, step.lanes, address, vector.bytes(), Use::Read);
    semantics.acquire(step, places);
    std::array<std::array<std::byte, 16>, 32> copies;
    for (int lane : Lanes{step.lanes})
      if (Mask spoilt = semantics.check(step, lane, places[lane], vector.bytes())) {
        std::copy_n(places[lane].data, vector.bytes(), copies[lane].data());
        spoil(places[lane].data = copies[lane].data(), spoilt);
      }
    for (int i = 0; i < vector.count; ++i)
      step.set(results[i], [&](int lane) { return vector.read(places[lane].data, i); });
  };
}

Action store(Decoder &decoder) {
  Semantics semantics(decoder, Use::Write, /*returns=*/false);
  ignoreHints(decoder);
  Vector vector(decoder);
  AddressOperand address = decoder.address(decoder.space());
  std::vector<Register> values = decoder.sources(vector.type, vector.count);
  skipCachePolicy(decoder);
  return [=](Step &step) {
    auto places = accessMemory(step, step.lanes, address, vector.bytes(), Use::Write);
    for (int lane : Lanes{step.lanes}) {
      std::array<std::byte, 16> written;
      for (int i = 0; i < vector.count; ++i)
        vector.write(written.data(), i, step[values[i]][lane]);
      semantics.check(step, lane, places[lane], vector.bytes(), written.data());
      std::copy_n(written.data(), vector.bytes(), places[lane].data);
    }
    semantics.release(step, places);
    for (int lane : Lanes{step.lanes}) {
      step.machine.progress += places[lane].space != Space::Local;
      for (int i = 0; places[lane].block && i < vector.count; ++i)
        if (vector.read(places[lane].data, i) != vector.type.extend(step[values[i]][lane]))
          step.fail(lane, text("race: lanes of one warp write different values to shared address ",
                               hex(places[lane].address)));
    }
  };
}

Action storeAsync(Decoder &decoder) {
  decoder.ignore({"weak", "mbarrier::complete_tx::bytes"});
  Vector vector(decoder);
  AddressOperand space = decoder.space(), address = decoder.address(space);
  std::vector<Register> values = decoder.sources(vector.type, vector.count);
  AddressOperand signal = decoder.address(space);
  return [=](Step &step) {
    for (int lane : Lanes{step.lanes}) {
      Place to = locateShared(step, lane, address, vector.bytes(), vector.bytes());
      Place barrier = locateShared(step, lane, signal, 8, 8);
      if (to.block != barrier.block)
        step.fail(lane, "the mbarrier is outside the block that is written");
      auto bytes = std::make_shared<std::array<std::byte, 16>>();
      for (int i = 0; i < vector.count; ++i)
        vector.write(bytes->data(), i, step[values[i]][lane]);
      startCopy(step, lane, barrier, {{to.address, vector.bytes(), bytes->data(), vector.bytes()}},
                false, bytes);
    }
  };
}

enum Operation { Add, Min, Max, And, Or, Xor, Exchange, CompareAndSwap, Increment, Decrement };

std::uint64_t combine(Operation operation, Type type, std::uint64_t old, std::uint64_t b,
                      std::uint64_t c) {
  bool less = type.isSigned() ? std::int64_t(old) < std::int64_t(b) : old < b;
  return std::array<std::uint64_t, 10>{old + b,
                                       less ? old : b,
                                       less ? b : old,
                                       old & b,
                                       old | b,
                                       old ^ b,
                                       b,
                                       old == b ? c : old,
                                       old >= b ? 0 : old + 1,
                                       old == 0 || old > b ? b : old - 1}[operation];
}

std::uint64_t addFloats(Type type, bool flush, std::uint64_t a, std::uint64_t b) {
  auto flushed = [&](std::uint64_t bits) { return flush ? flushSubnormal(bits, type) : bits; };
  std::uint64_t sums = 0;
  for (int shift = 0; shift < type.count * type.bits; shift += type.bits)
    sums |= flushed(toFloat(
                toDouble(flushed(a >> shift), type) + toDouble(flushed(b >> shift), type), type))
            << shift;
  return sums;
}

Action atomic(Decoder &decoder, bool returns) {
  Semantics semantics(decoder, Use::Update, returns);
  ignoreHints(decoder);
  decoder.take("noftz");
  auto operation = Operation(
      decoder.takeOne({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
  Vector vector(decoder);
  Type type = vector.type;
  if (type.isFloat() && operation != Add)
    decoder.unknown();
  std::vector<Register> results(vector.count, sink);
  if (returns)
    results = decoder.destinations(vector.count);
  AddressOperand address = decoder.address(decoder.space());
  std::vector<Register> values = decoder.sources(type, vector.count);
  Register replacement = operation == CompareAndSwap ? decoder.source(type) : sink;
  skipCachePolicy(decoder);
  return [=](Step &step) {
    auto places = accessMemory(step, step.lanes, address, vector.bytes(), Use::Update);
    step.machine.counters.atomics += std::popcount(step.lanes);
    semantics.acquire(step, places);
    for (int lane : Lanes{step.lanes}) {
      std::array<std::byte, 16> written;
      for (int i = 0; i < vector.count; ++i) {
        std::uint64_t old = vector.read(places[lane].data, i),
                      b = type.extend(step[values[i]][lane]);
        vector.write(written.data(), i,
                     type.isFloat() ? addFloats(type, type == f32 && !places[lane].block, old, b)
                                    : combine(operation, type, old, b, step[replacement][lane]));
        step.machine.progress += vector.read(written.data(), i) != old;
        step.at(results[i], lane) = old;
      }
      semantics.check(step, lane, places[lane], vector.bytes(), written.data());
      std::copy_n(written.data(), vector.bytes(), places[lane].data);
    }
    semantics.release(step, places);
  };
}

Action prefetch(Decoder &decoder) {
  decoder.ignore({"tensormap", "L1", "L2", "L2::evict_last", "L2::evict_normal"});
  decoder.address(decoder.space());
  return [](Step &) {};
}

Action createPolicy(Decoder &decoder) {
  decoder.ignore(
      {"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged", "b64"});
  Register result = decoder.destination();
  if (decoder.more())
    decoder.source(f32);
  return [=](Step &step) { step.set(result, [](int) { return 0; }); };
}

} // namespace

void addLoadsAndStores(Table &table) {
  table["ld"] = table["ldu"] = load;
  table["st"] = store;
  table["st.async"] = storeAsync;
  table["atom"] = [](Decoder &decoder) { return atomic(decoder, true); };
  table["red"] = [](Decoder &decoder) { return atomic(decoder, false); };
  table["prefetch"] = prefetch;
  table["createpolicy.fractional"] = createPolicy;
}

} // namespace tilec::sim
