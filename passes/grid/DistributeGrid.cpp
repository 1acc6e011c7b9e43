//===- DistributeGrid.cpp - Share the programs out among blocks -----------===//
//
// Programs are numbered, and `program_id` is worked out from the number. Where
// one block runs several, the kernel becomes the body of an ordinary loop:
//
// - A kernel that uses `wgmma` is persistent: its blocks stay on their multiprocessors,
//   so that its rings fill for the next program while this one ends.
// - A grid that is not known to be narrow may have more programs than a launch
//   can have blocks.
//
// Programs may run in any order, and a persistent kernel gets a good one:
//
// - If the iteration count of a loop varies along an axis of the grid, each block
//   takes programs in pairs from the two ends of that axis, to even out the work.
// - Else programs that add to the same tile, as those of a split sum do, run together,
//   so that it stays in L2.
// - If, of the next two axes, some operands are shared along one and others along the
//   other, programs go in stripes, so that they form a square and share L2.
//
// No order evens out loops whose lengths are loaded. Such a *ragged* kernel gets several waves
// of blocks, which the hardware starts as others end. A start takes microseconds, so the first
// wave takes half of the programs, the next a quarter, and so on. But if a loaded length leaves
// the end of an axis idle, its start comes first, and busy programs share no block.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/LinearForm.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/TensorCores.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DISTRIBUTEGRID
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t stripeHeight = 16, halvingWaves = 6, taperedWaves = 16;

/// One bit for each axis of the grid along which `values` vary.
unsigned gridAxesOf(ValueRange values) {
  unsigned axes = 0;
  for (Operation *op : sourcesOf(values))
    if (auto id = dyn_cast<tile::ProgramIdOp>(op))
      axes |= 1U << id.getAxis();
  return axes;
}

struct Order {
  SmallVector<int> axes; ///< The fastest first.
  bool paired = false;   ///< Along the first of those.
  bool ragged = false;
  bool tapered = false; ///< Programs far along the first of those are mostly idle.
  int striped = -1;     ///< The place among them of the first of the two that stripes cover.

  explicit Order(func::FuncOp kernel)
      : axes(llvm::to_vector(
            llvm::seq<int>(kernel->getAttrOfType<IntegerAttr>(tile::gridRankName).getInt()))) {}

  /// Puts these first, a bit for each, and gives their number.
  int hasten(unsigned chosen) {
    auto isChosen = [&](int axis) -> bool { return chosen >> axis & 1; };
    llvm::sort(axes, [&](int a, int b) {
      return std::pair(!isChosen(a), a) < std::pair(!isChosen(b), b);
    });
    return llvm::count_if(axes, isChosen);
  }
};

/// What the length of `loop` depends on, and not only its start.
SmallVector<Value> lengthOf(scf::ForOp loop) {
  // Where the last of several equal shares is cut short, the rest still decide.
  Value end = loop.getUpperBound();
  if (auto least = end.getDefiningOp<arith::MinSIOp>())
    for (int side : {0, 1})
      if (!gridAxesOf(least->getOperand(side)))
        end = least->getOperand(1 - side);
  LinearForm length(end);
  length.add(loop.getLowerBound(), -1);
  SmallVector<Value> values{loop.getStep()};
  for (auto [value, factor] : length.factors)
    if (factor)
      values.push_back(value);
  return values;
}

bool isRagged(func::FuncOp kernel) {
  WalkResult walked = kernel.walk([](scf::ForOp loop) {
    return WalkResult(failure(llvm::any_of(sourcesOf(lengthOf(loop)), [](Operation *op) {
      return isa<tile::LoadOp>(op) && gridAxesOf(op->getOperands());
    })));
  });
  return walked.wasInterrupted();
}

/// The axes along which programs work only up to a length that they load.
unsigned taperedAxesOf(func::FuncOp kernel) {
  auto isLoaded = [](Value value) {
    return llvm::any_of(sourcesOf(value), llvm::IsaPred<tile::LoadOp>);
  };
  unsigned axes = 0;
  for (scf::IfOp guard : kernel.getOps<scf::IfOp>())
    if (auto test = guard.getCondition().getDefiningOp<arith::CmpIOp>();
        test && test.getPredicate() == arith::CmpIPredicate::slt && holds<scf::ForOp>(guard) &&
        !isLoaded(test.getLhs()) && isLoaded(test.getRhs()))
      axes |= gridAxesOf(test.getLhs());
  return axes;
}

Order chooseOrder(func::FuncOp kernel) {
  unsigned uneven = 0, written = 0;
  kernel.walk([&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      uneven |= gridAxesOf(lengthOf(loop));
    else if (isa<tile::AtomicOp, tile::StoreOp>(op))
      written |= gridAxesOf(Access(op).indices);
  });
  Order order(kernel);
  order.ragged = isRagged(kernel);
  if (unsigned tapered = order.ragged ? taperedAxesOf(kernel) & uneven : 0) {
    order.hasten(tapered & -tapered);
    order.tapered = true;
    return order;
  }
  int first = order.hasten(uneven ? uneven & -uneven : written ? ~written : 0);
  order.paired = uneven && !order.ragged;
  if (first + 1 >= std::ssize(order.axes))
    return order;
  unsigned down = 1U << order.axes[first], across = 1U << order.axes[first + 1];
  llvm::SmallDenseSet<unsigned> operandAxes;
  kernel.walk([&](tile::LoadOp load) {
    if (load->getParentOfType<scf::ForOp>())
      operandAxes.insert(gridAxesOf(load.getIndices()) & (down | across));
  });
  order.striped = operandAxes.contains(down) && operandAxes.contains(across) ? first : -1;
  return order;
}

/// Unsigned arithmetic on program numbers, in 32 bits if the grid is narrow.
class Numbering {
public:
  Numbering(ImplicitLocOpBuilder &b, func::FuncOp kernel)
      : b(b), type(b.getIntegerType(isNarrow(kernel) ? 32 : 64)) {
    for (int axis : llvm::seq<int>(kernel->getAttrOfType<IntegerAttr>(tile::gridRankName).getInt()))
      extents.push_back(narrowed(tile::NumProgramsOp::create(b, b.getI64Type(), axis)));
  }

  Value block() { return narrowed(tile::BlockIdOp::create(b, b.getI64Type())); }

  /// Opens the loop over this block's programs, and returns it with the program's number.
  std::pair<scf::ForOp, Value> openLoop(const Order &order) {
    Value first = block(), blocks = this->blocks(), total = this->total();
    if (!order.paired) {
      auto [low, high, step] = order.ragged && !order.tapered ? halvingShare(first, total, blocks)
                                                              : std::tuple(first, total, blocks);
      auto loop = scf::ForOp::create(b, low, high, step);
      b.setInsertionPointToStart(loop.getBody());
      return {loop, loop.getInductionVar()};
    }
    Value several = arith::CmpIOp::create(b, arith::CmpIPredicate::ugt, total, blocks);
    Value together = arith::SelectOp::create(b, several, number(2), number(1));
    Value round = mul(blocks, together), offset = mul(first, together);
    Value extra = make<arith::MaxSIOp>(sub(rem(total, round), offset), number(0));
    Value laps = add(mul(div(total, round), together), make<arith::MinSIOp>(extra, together));
    auto loop = scf::ForOp::create(b, number(0), laps, number(1));
    b.setInsertionPointToStart(loop.getBody());
    Value second = make<arith::AndIOp>(loop.getInductionVar(), sub(together, number(1)));
    return {loop, add(add(mul(sub(loop.getInductionVar(), second), blocks), offset), second)};
  }

  /// The position, along each axis, of the program with the number `rest`.
  SmallVector<Value> positionOf(Value rest, const Order &order) {
    SmallVector<Value> ids(extents.size());
    if (order.tapered) {
      Value length = extents[order.axes[0]], rows = div(total(), length);
      Value tall = make<arith::MaxUIOp>(div(blocks(), rows), number(stripeHeight));
      auto [along, row] = inStripes(rest, length, rows, tall);
      rest = add(mul(row, length), along);
    }
    Value lap = order.paired ? div(rest, extents[order.axes[0]]) : Value();
    for (int axis : order.axes) {
      ids[axis] = axis == order.axes.back() ? rest : rem(rest, extents[axis]);
      rest = div(rest, extents[axis]);
    }
    if (order.paired) {
      Value &id = ids[order.axes[0]];
      Value last = sub(extents[order.axes[0]], number(1));
      // An odd count leaves the middle one over, so every other lap runs backwards, to meet it.
      Value turns = make<arith::AndIOp>(lap, extents[order.axes[0]]);
      id = arith::SelectOp::create(b, arith::TruncIOp::create(b, b.getI1Type(), turns),
                                   sub(last, id), id);
      Value half = div(id, number(2));
      id = arith::SelectOp::create(b, arith::TruncIOp::create(b, b.getI1Type(), id), half,
                                   sub(last, half));
    }
    if (order.striped >= 0) {
      int down = order.axes[order.striped], across = order.axes[order.striped + 1];
      std::tie(ids[down], ids[across]) =
          inStripes(add(mul(ids[across], extents[down]), ids[down]), extents[down], extents[across],
                    number(stripeHeight));
    }
    for (Value &id : ids)
      id = type.isInteger(64) ? id : arith::ExtUIOp::create(b, b.getI64Type(), id);
    return ids;
  }

private:
  Value blocks() { return narrowed(tile::NumBlocksOp::create(b, b.getI64Type())); }

  Value total() {
    Value count = number(1);
    for (Value extent : extents)
      count = mul(count, extent);
    return count;
  }

  /// The range of the programs of `block`. A *lap* is one program for each block of a wave.
  std::tuple<Value, Value, Value> halvingShare(Value block, Value total, Value blocks) {
    Value waves = make<arith::MinUIOp>(blocks, number(halvingWaves));
    Value isEven =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, rem(blocks, waves), number(0));
    waves = arith::SelectOp::create(b, isEven, waves, number(1));
    Value width = div(blocks, waves), laps = make<arith::CeilDivUIOp>(total, width);
    auto startOf = [&](Value wave) {
      Value left = make<arith::MaxUIOp>(make<arith::ShRUIOp>(laps, wave), sub(waves, wave));
      return mul(sub(laps, left), width);
    };
    Value wave = div(block, width), next = add(wave, number(1));
    Value isLast = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, next, waves);
    return {add(startOf(wave), rem(block, width)),
            arith::SelectOp::create(b, isLast, total, startOf(next)), width};
  }

  /// The row and column of `place`, if each `tall` rows are gone through column by column.
  std::pair<Value, Value> inStripes(Value place, Value rows, Value columns, Value tall) {
    Value top = mul(div(div(place, columns), tall), tall);
    Value height = make<arith::MinUIOp>(sub(rows, top), tall);
    place = sub(place, mul(top, columns));
    Value row = add(top, rem(place, height));
    return {row, div(place, height)};
  }

  template <typename Op>
  Value make(Value lhs, Value rhs) {
    return b.createOrFold<Op>(lhs, rhs);
  }
  Value add(Value lhs, Value rhs) { return make<arith::AddIOp>(lhs, rhs); }
  Value sub(Value lhs, Value rhs) { return make<arith::SubIOp>(lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return make<arith::MulIOp>(lhs, rhs); }
  Value div(Value lhs, Value rhs) { return make<arith::DivUIOp>(lhs, rhs); }
  Value rem(Value lhs, Value rhs) { return make<arith::RemUIOp>(lhs, rhs); }
  Value number(int64_t value) { return arith::ConstantIntOp::create(b, type, value); }
  Value narrowed(Value wide) {
    return type.isInteger(64) ? wide : arith::TruncIOp::create(b, type, wide);
  }

  ImplicitLocOpBuilder &b;
  IntegerType type;
  SmallVector<Value> extents;
};

struct DistributeGrid : impl::DistributeGridBase<DistributeGrid> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Block &body = kernel.front();
    Block::iterator program = body.begin();
    bool persistent = isNarrow(kernel) && llvm::any_of(tensorCoreProductsOf(kernel), fitsWgmma);
    Order order = persistent ? chooseOrder(kernel) : Order(kernel);

    auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &body);
    if (order.ragged)
      kernel->setAttr(wavesName, b.getI64IntegerAttr(order.tapered ? taperedWaves : halvingWaves));
    Numbering numbering(b, kernel);
    auto [loop, number] = persistent || !isNarrow(kernel)
                              ? numbering.openLoop(order)
                              : std::pair(scf::ForOp(), numbering.block());
    SmallVector<Value> ids = numbering.positionOf(number, order);
    if (loop)
      loop.getBody()->getOperations().splice(b.getInsertionPoint(), body.getOperations(), program,
                                             std::prev(body.end()));
    kernel.walk([&](tile::ProgramIdOp id) {
      b.setInsertionPoint(id);
      id.replaceAllUsesWith(id.getAxis() < ids.size() ? ids[id.getAxis()]
                                                      : arith::ConstantIntOp::create(b, 0, 64));
      id.erase();
    });
    if (loop) {
      loop->setAttr(programLoopName, b.getUnitAttr());
      hoistScalars(*loop.getBody(), loop);
    }
    if (persistent)
      kernel->setAttr(persistentName, b.getUnitAttr());
  }
};

} // namespace
} // namespace tilec
