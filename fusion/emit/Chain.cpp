//===- Chain.cpp - One scan that many programs share, in one pass ---------===//
//
// Each program scans its own block, and needs the total of all blocks before it.
// Blocks go in groups. Block `n` fills slot `n + 1`: with its own total, or if it
// ends a group, with the total of everything so far. So a block's predecessors
// are the slots from its group's first to its own, and it waits for just those.
//
// Programs take their blocks by ticket, so each waits only for programs that have
// started. The order of operands is fixed, so every run gives the same bits.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"
#include "fusion/emit/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::fusion {

using enum arith::AtomicRMWKind;
using enum arith::CmpIPredicate;

/// The first flag is no slot's, and counts the tickets.
Value Emitter::takeTicket() {
  Value flags = interface.view(schedule.flags, manifest::Mode::InOut), one = b.integer(1);
  return ticket = tile::AtomicOp::create(b, one.getType(), addi, one, flags, b.integer(0), {}, {},
                                         false, false, nullptr);
}

SmallVector<Value> Emitter::lookBack(tile::ScanOp scan, ValueRange totals) {
  ArrayRef<int64_t> rows = tile::shapeOf(totals[0].getType());
  int64_t group =
      std::clamp<int64_t>(llvm::bit_floor<uint64_t>(4096 / llvm::product_of(rows)), 2, 256);
  Value flags = interface.view(schedule.flags, manifest::Mode::InOut), zero = b.integer(0);
  Value one = b.integer(1), size = b.integer(group);
  Value block = arith::DivUIOp::create(b, gridStarts.at(schedule.chained),
                                       b.integer(schedule.tile(schedule.chained)));
  Value place = arith::RemUIOp::create(b, block, size);

  // A slot holds one tile of rows.
  Terms shape{pool.view(schedule.flags).axes[0].extent};
  for (int64_t extent : rows)
    shape.push_back(pool.integer(extent));
  auto slots = llvm::map_to_vector(totals, [&](Value total) {
    int view = pool.addTemporary(getElementTypeOrSelf(total), shape);
    return interface.view(view, manifest::Mode::InOut);
  });
  auto indicesFrom = [&](Value slot) {
    SmallVector<Value> indices(shape.size(), zero);
    indices[0] = slot;
    return indices;
  };
  auto windowFrom = [&](int first) {
    return b.getDenseI32ArrayAttr(llvm::to_vector(llvm::seq<int>(first, first + shape.size())));
  };
  auto publishIf = [&](arith::CmpIPredicate predicate, function_ref<SmallVector<Value>()> values) {
    Value wanted = arith::CmpIOp::create(b, predicate, place, b.integer(group - 1));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(scf::IfOp::create(b, wanted, /*withElseRegion=*/false).thenBlock());
    Value next = arith::AddIOp::create(b, ticket, one);
    for (auto [value, view] : llvm::zip(values(), slots))
      tile::StoreOp::create(b, value, view, indicesFrom(next), {}, windowFrom(-1));
    tile::AtomicOp::create(b, one.getType(), assign, one, flags, next, {}, {}, /*acquire=*/false,
                           /*release=*/true, nullptr);
  };
  publishIf(ne, [&] { return totals; });

  // Nothing comes before the first group, so its first slot stays empty.
  Value count = arith::MinUIOp::create(b, arith::AddIOp::create(b, place, one), block);
  Value first = arith::AddIOp::create(b, arith::SubIOp::create(b, ticket, count), one);
  Type flagsType = tile::typeOf(group, b.getI64Type());
  Value needed = arith::CmpIOp::create(b, slt, tile::IotaOp::create(b, flagsType, 0),
                                       tile::SplatOp::create(b, flagsType, count));
  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        Value seen =
            tile::AtomicOp::create(b, flagsType, ori, tile::SplatOp::create(b, flagsType, zero),
                                   flags, first, needed, {}, /*acquire=*/true,
                                   /*release=*/false, b.getDenseI32ArrayAttr(0));
        Value ready = tile::ReduceOp::create(b, b.getI64Type(), addi, seen, 0);
        scf::ConditionOp::create(b, arith::CmpIOp::create(b, slt, ready, count), ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });

  SmallVector<int64_t> window{group};
  window.append(rows.begin(), rows.end());
  Type indexType = tile::typeOf(window, b.getI64Type());
  Value isFilled = arith::CmpIOp::create(b, slt, tile::IotaOp::create(b, indexType, 0),
                                         tile::SplatOp::create(b, indexType, count));
  SmallVector<Value> earlier, last{arith::SubIOp::create(b, count, one)};
  for (auto [total, view] : llvm::zip(totals, slots))
    earlier.push_back(tile::LoadOp::create(b, tile::typeOf(window, getElementTypeOrSelf(total)),
                                           view, indicesFrom(first), isFilled, {}, windowFrom(0)));
  for (uint32_t axis = 0; axis < rows.size(); ++axis)
    last.push_back(tile::IotaOp::create(b, tile::typeOf(rows, b.getI64Type()), axis));
  earlier = tile::scanTiles(b, scan, earlier, 0);
  for (auto [value, total] : llvm::zip(earlier, totals))
    value = tile::GatherOp::create(b, total.getType(), value, last);
  publishIf(eq, [&] { return tile::combine(b, scan, earlier, totals); });
  return earlier;
}

} // namespace tilec::fusion
