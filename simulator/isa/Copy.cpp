//===- Copy.cpp - Asynchronous copies: `cp.async`, bulk copies and TMA ----===//
#include "simulator/TensorMap.h"
#include "simulator/machine/Memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tilec::sim {
namespace {

using Queues = std::map<int, Queue> Warp::*;
using Ranges = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

Action copyAsync(Decoder &decoder) {
  decoder.takeOne({"ca", "cg"});
  decoder.ignore({"L2::64B", "L2::128B", "L2::256B"});
  bool hinted = decoder.take("L2::cache_hint");
  AddressOperand to = decoder.address(decoder.space()), from = decoder.address(decoder.space());
  int bytes = int(decoder.immediate(4, 16));
  if (to.space != Space::Shared || from.space != Space::Global ||
      !std::has_single_bit(unsigned(bytes)))
    decoder.fail("copies 4, 8 or 16 bytes from global to shared memory");
  std::optional<Condition> skip;
  Register length = decoder.program.constant(bytes);
  if (decoder.remaining() > size_t(hinted) && decoder.peek().bits == 1)
    skip = decoder.condition();
  else if (decoder.remaining() > size_t(hinted))
    length = decoder.source(u32);
  if (hinted)
    decoder.source(u64);

  return [=](Step &step) {
    Ranges ranges;
    Row addresses;
    Mask skipped = skip ? step.where(*skip) : 0;
    for (int lane : Lanes{step.lanes}) {
      std::uint64_t present = skipped & bit(lane) ? 0 : u32.extend(step[length][lane]);
      if (present > std::uint64_t(bytes))
        step.fail(lane, text("a copy of ", bytes, " bytes cannot read ", present));
      Place place = locateShared(step, lane, to, bytes, bytes);
      step.machine.counters.asyncLoadBytes += bytes;
      addresses[lane] = place.address;
      std::byte *source = nullptr;
      if (present) {
        source = locate(step, lane, from, present, bytes, Use::Read).data;
        ranges.emplace_back(reinterpret_cast<std::uint64_t>(source), present);
      }
      Queue &queue = queueOf(step, step.warp.copies, lane);
      MemoryAccess access =
          step.backgroundAccess(lane, Use::Read, queue.agent, queue.issued + 1, false);
      const Knowledge &knowledge = step.warp.knowledge;
      Mask spoilt = step.machine.global.visit(
          {step.block.cluster, access, lane, knowledge.of(lane), &knowledge}, source, int(present));
      queue.issue(step.pc, [=, data = place.data] {
        std::fill(std::copy_n(source, present, data), data + bytes, std::byte(0));
        spoil(data, spoilt);
      });
      access.use = Use::Write;
      step.block.shared.check(step, bit(lane), access, place.address, bytes);
      step.block.shared.record(access, place.address, bytes);
    }
    countGlobal(step.machine.counters, ranges, Use::Read);
    countShared(step.machine.counters, addresses, step.lanes, bytes);
  };
}

void commit(Step &step, Queues queues) {
  for (int lane : Lanes{step.lanes})
    queueOf(step, step.warp.*queues, lane).commit();
}

/// With `onlyReads`, stores have left shared memory but have not reached global memory.
void waitForGroups(Step &step, Queues queues, size_t pending, bool onlyReads) {
  for (auto &[lane, queue] : step.warp.*queues) {
    if (!(step.lanes & bit(lane)))
      continue;
    queue.waited = std::max(queue.waited, queue.before(pending));
    step.warp.knowledge.learn(bit(lane), queue.agent, queue.waited);
    if (onlyReads)
      continue;
    queue.finish(queue.before(pending));
    if (queue.writer)
      step.warp.knowledge.learn(bit(lane), queue.writer, queue.before(pending));
  }
}

/// What a copy that adds takes the elements for.
Type elementOf(const TensorMapFields &map) {
  return std::array{Type{Type::Unsigned, 8 * map.elementBytes}, f16, bf16, f32}[int(map.number)];
}

void addElements(Type type, const std::byte *from, int bytes, std::byte *to) {
  auto flushed = [&](std::uint64_t bits) { return type == f32 ? flushSubnormal(bits, f32) : bits; };
  for (int at = 0; at < bytes; at += type.bytes()) {
    std::uint64_t a = 0, b = 0;
    std::memcpy(&a, to + at, type.bytes());
    std::memcpy(&b, from + at, type.bytes());
    std::uint64_t sum =
        type.isFloat()
            ? flushed(toFloat(toDouble(flushed(a), type) + toDouble(flushed(b), type), type))
            : a + b;
    std::memcpy(to + at, &sum, type.bytes());
  }
}

/// A bulk copy, in either direction, of a box of a tensor or of one run of bytes.
struct BulkCopy {
  bool loads, adds;
  int rank = 0; ///< 0 without a tensor map.
  AddressOperand shared, global, signal;
  Register size = sink;
  std::optional<Register> receivers;

  void addRun(const Step &step, int lane, std::vector<Piece> &pieces, std::uint32_t to,
              std::uint32_t bytes, std::uint64_t from, std::int64_t begin, std::int64_t end,
              std::uint32_t swizzle) const {
    if (begin < end) {
      Use use = loads ? Use::Read : Use::Write;
      std::pair<std::uint64_t, std::uint64_t> range(from + begin, end - begin);
      locate(step, lane, Space::Global, range.first, range.second, 16, use);
      countGlobal(step.machine.counters, {&range, 1}, use);
    }
    for (std::int64_t at = 0; at < bytes; at += 16) {
      int present = at < begin ? 0 : int(std::clamp<std::int64_t>(end - at, 0, 16));
      std::uint32_t address = swizzled(to + at, swizzle);
      locate(step, lane, Space::Shared, address, 16, 16, Use::Read);
      pieces.push_back({address, 16, reinterpret_cast<std::byte *>(from + at), present});
    }
  }

  TensorMapFields mapOf(const Step &step, int lane) const {
    TensorMapFields map;
    std::memcpy(&map, locate(step, lane, global, 128, 64, Use::Read).data, sizeof map);
    if (map.mark != TensorMapFields::encoded)
      step.fail(lane, "the address is not that of a tensor map");
    if (map.rank != rank)
      step.fail(lane, text("the tensor map has ", map.rank, " axes, not ", rank));
    if (adds && !elementOf(map).isFloat() && map.elementBytes < 4)
      step.fail(lane, text("TMA cannot add integers of ", 8 * map.elementBytes, " bits"));
    return map;
  }

  std::vector<Piece> boxPieces(const Step &step, int lane, std::uint32_t to) const {
    TensorMapFields map = mapOf(step, lane);
    std::array<std::int64_t, 5> origin{};
    std::uint32_t rows = 1, rowBytes = map.box[0] * map.elementBytes;
    for (int axis = 0; axis < rank; ++axis) {
      origin[axis] = std::int32_t(step[global.coordinates[axis]][lane]);
      rows *= axis ? map.box[axis] : 1;
      if (!loads && origin[axis] < 0)
        step.fail(lane, text("a store's box starts outside the tensor, at ", origin[axis],
                             " on axis ", axis));
    }
    std::int64_t start = origin[0] * map.elementBytes;
    if (start % 16)
      step.fail(lane, text("misaligned box: it starts ", start,
                           " bytes into a row, which is not a multiple of 16"));
    // A store writes whole 16-byte chunks, even where the tensor's row ends inside one.
    auto length = std::int64_t(map.extents[0] * map.elementBytes);
    length = loads ? length : (length + 15) / 16 * 16;

    std::vector<Piece> pieces;
    for (std::uint32_t row = 0; row < rows; ++row) {
      std::uint64_t from = map.base + start;
      bool inside = true;
      for (std::uint32_t axis = 1, rest = row; int(axis) < rank; rest /= map.box[axis++]) {
        std::uint64_t index = origin[axis] + rest % map.box[axis];
        inside &= index < map.extents[axis];
        from += index * map.strideBytes[axis];
      }
      addRun(step, lane, pieces, to + row * std::max<std::uint32_t>(rowBytes, map.swizzleBytes),
             rowBytes, from, std::max<std::int64_t>(-start, 0),
             inside ? std::min<std::int64_t>(length - start, rowBytes) : 0, map.swizzleBytes);
    }
    return pieces;
  }

  void store(Step &step, int lane, const std::vector<Piece> &pieces) const {
    Queue &queue = queueOf(step, step.warp.bulkStores, lane);
    MemoryAccess access =
        step.backgroundAccess(lane, Use::Read, queue.agent, queue.issued + 1, true);
    // Any change to the source before the wait is reported, so it may as well be read now.
    std::vector<std::byte> staged;
    SharedMemory &memory = step.block.shared;
    for (const Piece &piece : pieces) {
      if (!piece.present)
        continue;
      memory.check(step, bit(lane), access, piece.address, piece.present);
      memory.record(access, piece.address, piece.present);
      const std::byte *from = &memory.data[piece.address];
      staged.insert(staged.end(), from, from + piece.present);
    }
    auto sum = adds ? std::optional(elementOf(mapOf(step, lane))) : std::nullopt;
    Cluster &cluster = step.block.cluster;
    if (!queue.writer)
      queue.writer = cluster.newAgent();
    MemoryAccess write = step.backgroundAccess(lane, adds ? Use::Update : Use::Write, queue.writer,
                                               queue.issued + 1, true);
    queue.issue(step.pc, [pieces, sum, staged = std::move(staged), &cluster, write, lane,
                          clock = clockAtStart(step, lane, pieces)] {
      const std::byte *from = staged.data();
      for (const Piece &piece : pieces) {
        if (!piece.present)
          continue;
        std::array<std::byte, 16> written;
        std::copy_n(from, piece.present, written.data());
        if (sum)
          addElements(*sum, piece.global, piece.present, written.data());
        cluster.machine.global.visit({cluster, write, lane, *clock, nullptr, sum.has_value()},
                                     piece.global, piece.present, written.data());
        std::copy_n(written.data(), piece.present, piece.global);
        from += piece.present;
      }
      ++cluster.machine.progress;
    });
  }

  void operator()(Step &step) const {
    for (int lane : Lanes{step.lanes}) {
      ++step.machine.counters.bulkCopies;
      std::uint64_t bytes = rank ? 16 : u32.extend(step[size][lane]);
      if (bytes % 16)
        step.fail(lane, text("misaligned size: ", bytes, " is not a multiple of 16"));
      Place place = locateShared(step, lane, shared, bytes, rank ? 128 : 16);
      std::vector<Piece> pieces;
      if (rank)
        pieces = boxPieces(step, lane, place.address);
      else
        addRun(step, lane, pieces, place.address, bytes, addressIn(step, global, lane), 0, bytes,
               0);
      if (!loads) {
        store(step, lane, pieces);
        continue;
      }
      for (const Piece &piece : pieces)
        step.machine.counters.asyncLoadBytes += piece.bytes;
      Place barrier = locateShared(step, lane, signal, 8, 8);
      if (barrier.block != place.block)
        step.fail(lane, "the mbarrier is outside the block that is written");
      Mask blocks = receivers ? step[*receivers][lane] & 0xffff : bit(place.block->rank);
      for (int block : Lanes{blocks})
        startCopy(step, lane, inBlock(step, lane, barrier, block), pieces, true);
    }
  }
};

Action copyBulk(Decoder &decoder, bool adds) {
  AddressOperand to = decoder.space(), from = decoder.space();
  BulkCopy copy{.loads = to.space == Space::Shared, .adds = adds};
  if (decoder.take("tensor")) {
    copy.rank = 1 + decoder.takeOne({"1d", "2d", "3d", "4d", "5d"});
    decoder.take("tile");
  }
  if (adds && (copy.loads || !copy.rank || !decoder.take("add")))
    decoder.unknown();
  if ((copy.loads ? from : to).space != Space::Global ||
      (copy.loads ? to : from).space != Space::Shared ||
      !decoder.take(copy.loads ? "mbarrier::complete_tx::bytes" : "bulk_group"))
    decoder.unknown();
  if (copy.rank)
    (copy.loads ? from : to).space = Space::Generic; // The tensor map may be a parameter.
  (copy.loads ? copy.shared : copy.global) = decoder.address(to);
  (copy.loads ? copy.global : copy.shared) = decoder.address(from);
  if (int(copy.global.coordinates.size()) != copy.rank)
    decoder.fail(text("needs ", copy.rank, " coordinates"));
  if (!copy.rank)
    copy.size = decoder.source(u32);
  if (copy.loads)
    copy.signal = decoder.address(to);
  if (copy.loads && decoder.take("multicast::cluster"))
    copy.receivers = decoder.source(u32);
  if (decoder.take("L2::cache_hint"))
    decoder.source(u64);
  return copy;
}

/// There is no cache to fill, so it only checks the tensor map.
Action prefetchBox(Decoder &decoder) {
  decoder.ignore({"L2", "global", "tile"});
  BulkCopy copy{.loads = true, .rank = 1 + decoder.takeOne({"1d", "2d", "3d", "4d", "5d"})};
  copy.global = decoder.address(AddressOperand{Space::Generic});
  if (int(copy.global.coordinates.size()) != copy.rank)
    decoder.fail(text("needs ", copy.rank, " coordinates"));
  return [=](Step &step) {
    for (int lane : Lanes{step.lanes})
      copy.mapOf(step, lane);
  };
}

Decode committing(Queues queues) {
  return [=](Decoder &) { return [=](Step &step) { commit(step, queues); }; };
}

Decode waiting(Queues queues, bool onlyReads) {
  return [=](Decoder &decoder) {
    return [=, pending = decoder.immediate(0, Queue::depth - 1)](Step &step) {
      waitForGroups(step, queues, pending, onlyReads);
    };
  };
}

} // namespace

Queue &queueOf(Step &step, std::map<int, Queue> &queues, int lane) {
  auto [found, isNew] = queues.try_emplace(lane);
  if (isNew)
    found->second.agent = step.block.cluster.newAgent();
  return found->second;
}

void addCopies(Table &table) {
  table["cp.async"] = copyAsync;
  table["cp.async.commit_group"] = committing(&Warp::copies);
  table["cp.async.wait_group"] = waiting(&Warp::copies, false);
  table["cp.async.wait_all"] = [](Decoder &) {
    return [](Step &step) {
      commit(step, &Warp::copies);
      waitForGroups(step, &Warp::copies, 0, false);
    };
  };
  table["cp.async.bulk"] = [](Decoder &decoder) { return copyBulk(decoder, false); };
  table["cp.async.bulk.prefetch.tensor"] = prefetchBox;
  table["cp.reduce.async.bulk"] = [](Decoder &decoder) { return copyBulk(decoder, true); };
  table["cp.async.bulk.commit_group"] = committing(&Warp::bulkStores);
  table["cp.async.bulk.wait_group"] = waiting(&Warp::bulkStores, false);
  table["cp.async.bulk.wait_group.read"] = waiting(&Warp::bulkStores, true);
}

} // namespace tilec::sim
