//===- LookBack.cpp - A scan by many programs, in one pass ----------------===//
//
// Each program scans its own block, and needs the total of all blocks before it.
// Blocks go in groups. Block `n` fills slot `n + 1`: with its own total, or if it
// ends a group, with the total of everything so far. So a block's predecessors
// are the slots from its group's first to its own, and it waits for just those.
//
// A slot is a word for each 32 bits of each row's total. The words start as zeros,
// and a filled one has a mark in its upper half. So each is its own flag, and needs
// no fence: one access both finds it ready and fetches it.
//
// Programs take their blocks by ticket, so each waits only for programs that have
// started. The order of operands is fixed, so every run gives the same bits.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"
#include "fusion/emit/KernelEmitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::fusion {

using enum arith::AtomicRMWKind;
using enum arith::CmpIPredicate;

namespace {

constexpr int payloadBits = 32;

Type withElement(Value like, Type element) {
  return tile::typeOf(tile::shapeOf(like.getType()), element);
}

Value spreadLike(TileBuilder &b, Value scalar, Value like) {
  return isa<TensorType>(like.getType())
             ? tile::SplatOp::create(b, withElement(like, scalar.getType()), scalar)
             : scalar;
}

template <typename Op>
Value with(TileBuilder &b, Value words, int64_t number) {
  return Op::create(b, words, spreadLike(b, b.integer(number), words));
}

SmallVector<Value> wordsOf(TileBuilder &b, ValueRange values) {
  SmallVector<Value> words;
  for (Value value : values) {
    int width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    value = b.createOrFold<arith::BitcastOp>(withElement(value, b.getIntegerType(width)), value);
    if (width < 64)
      value = arith::ExtUIOp::create(b, withElement(value, b.getI64Type()), value);
    for (int low = 0; low < width; low += payloadBits)
      words.push_back(
          with<arith::OrIOp>(b, with<arith::ShRUIOp>(b, value, low), 1LL << payloadBits));
  }
  return words;
}

/// The reverse of `wordsOf`, for values with the elements of `models`.
SmallVector<Value> valuesOf(TileBuilder &b, ValueRange words, ValueRange models) {
  return llvm::map_to_vector(models, [&](Value model) {
    Type element = getElementTypeOrSelf(model);
    int width = element.getIntOrFloatBitWidth();
    Value bits = words[0];
    if (width < 64)
      bits = arith::TruncIOp::create(b, withElement(bits, b.getIntegerType(width)), bits);
    else
      bits = arith::OrIOp::create(b, with<arith::AndIOp>(b, bits, UINT32_MAX),
                                  with<arith::ShLIOp>(b, words[1], payloadBits));
    words = words.drop_front(llvm::divideCeil(width, payloadBits));
    return b.createOrFold<arith::BitcastOp>(withElement(bits, element), bits);
  });
}

} // namespace

/// The first flag is no slot's, and counts the tickets.
Value KernelEmitter::takeTicket() {
  Value flags = interface.view(schedule.flags, manifest::Mode::InOut), one = b.integer(1);
  return ticket = tile::AtomicOp::create(b, one.getType(), addi, one, flags, b.integer(0), {}, {},
                                         false, false, nullptr);
}

SmallVector<Value> KernelEmitter::lookBack(tile::ScanOp scan, ValueRange totals) {
  ArrayRef<int64_t> rows = tile::shapeOf(totals[0].getType());
  SmallVector<Value> ownWords = wordsOf(b, totals);
  int64_t numRows = llvm::product_of(rows), slotWords = numRows * std::ssize(ownWords);
  int64_t group = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(4096 / slotWords), 2, 256);
  Value flags = interface.view(schedule.flags, manifest::Mode::InOut), one = b.integer(1);
  Value block = arith::DivUIOp::create(b, gridStarts.at(schedule.lookBackAxis),
                                       b.integer(schedule.tile(schedule.lookBackAxis)));
  Value place = arith::RemUIOp::create(b, block, b.integer(group));

  // Applies `kind` with word `word` of each row, in the slot that `writer` fills and any after it.
  auto access = [&](arith::AtomicRMWKind kind, Value value, Value writer, int64_t word,
                    Value mask) -> Value {
    Value index =
        with<arith::AddIOp>(b, with<arith::MulIOp>(b, writer, slotWords), 1 + word * numRows);
    index = spreadLike(b, index, value);
    ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      bool countsSlots = axis == 0 && shape.size() > rows.size();
      int64_t step = countsSlots ? slotWords : llvm::product_of(shape.drop_front(axis + 1));
      index = arith::AddIOp::create(
          b, index, with<arith::MulIOp>(b, tile::IotaOp::create(b, value.getType(), axis), step));
    }
    return tile::AtomicOp::create(b, value.getType(), kind, value, flags, index, mask, {},
                                  /*acquire=*/false, /*release=*/false, nullptr);
  };
  auto publishIf = [&](arith::CmpIPredicate predicate, ValueRange words) {
    Value wanted = arith::CmpIOp::create(b, predicate, place, b.integer(group - 1));
    for (auto [number, word] : llvm::enumerate(words))
      access(assign, word, ticket, number, spreadLike(b, wanted, word));
  };
  publishIf(ne, ownWords);

  // Nothing comes before the first group, so its first slot stays empty.
  Value count = arith::MinUIOp::create(b, arith::AddIOp::create(b, place, one), block);
  Value first = arith::SubIOp::create(b, ticket, count);
  SmallVector<int64_t> window{group};
  window.append(rows.begin(), rows.end());
  Type wordsType = tile::typeOf(window, b.getI64Type());
  Value zeros = tile::SplatOp::create(b, wordsType, b.integer(0));
  Value needed = arith::CmpIOp::create(b, slt, tile::IotaOp::create(b, wordsType, 0),
                                       spreadLike(b, count, zeros));
  auto poll = [&](OpBuilder &, Location, ValueRange) {
    SmallVector<Value> words;
    Value missing;
    for (int64_t number : llvm::seq(std::ssize(ownWords))) {
      words.push_back(access(ori, zeros, first, number, needed));
      Value isEmpty = arith::CmpIOp::create(b, eq, words.back(), zeros);
      missing = missing ? arith::OrIOp::create(b, missing, isEmpty) : isEmpty;
    }
    missing = arith::AndIOp::create(b, missing, needed);
    for (ArrayRef<int64_t> shape = window; !shape.empty();) {
      shape = shape.drop_front();
      missing = tile::ReduceOp::create(b, tile::typeOf(shape, b.getI1Type()), ori, missing, 0);
    }
    scf::ConditionOp::create(b, missing, valuesOf(b, words, totals));
  };
  auto types = llvm::map_to_vector(
      totals, [&](Value total) { return withElement(zeros, getElementTypeOrSelf(total)); });
  auto wait =
      scf::WhileOp::create(b, types, ValueRange(), poll,
                           [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });

  SmallVector<Value> earlier = tile::scanLike(b, scan, wait.getResults(), 0).getResults();
  SmallVector<Value> last{arith::SubIOp::create(b, count, one)};
  for (uint32_t axis = 0; axis < rows.size(); ++axis)
    last.push_back(tile::IotaOp::create(b, tile::typeOf(rows, b.getI64Type()), axis));
  for (auto [value, total] : llvm::zip(earlier, totals))
    value = tile::GatherOp::create(b, total.getType(), value, last);
  publishIf(eq, wordsOf(b, tile::combine(b, scan, earlier, totals)));
  return earlier;
}

} // namespace tilec::fusion
