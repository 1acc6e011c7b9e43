//===- DistributeGrid.cpp - Share the programs out among blocks -----------===//
//
// Programs are numbered, and `program_id` is worked out from the number. Where
// one block runs several, the kernel becomes the body of an ordinary loop:
//
// - A kernel that uses `wgmma` is persistent, with one block on a multiprocessor,
//   so that its rings fill for the next program while this one ends.
// - A grid that is not known to be narrow may have more programs than a launch
//   can have blocks.
//
// Programs may run in any order, and a persistent kernel gets a good one:
//
// - If the iteration count of a loop varies along an axis of the grid, each block
//   takes programs in pairs from the two ends of that axis, to even out the work.
// - If some operands are shared along axis 0 and others along axis 1, programs
//   go in stripes, so that those that run together form a square and share L2.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/TensorCores.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DISTRIBUTEGRID
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t stripeHeight = 16;

/// One bit for each axis of the grid along which `values` vary.
unsigned gridAxesOf(ValueRange values) {
  unsigned axes = 0;
  for (Operation *op : sourcesOf(values))
    if (auto id = dyn_cast<tile::ProgramIdOp>(op))
      axes |= 1U << id.getAxis();
  return axes;
}

struct Order {
  int pairedAxis = -1;
  bool striped = false;
};

Order chooseOrder(func::FuncOp kernel) {
  unsigned uneven = 0;
  kernel.walk([&](scf::ForOp loop) { uneven |= gridAxesOf(loop.getInductionVar()); });
  if (uneven)
    return {llvm::countr_zero(uneven)};
  llvm::SmallDenseSet<unsigned> operandAxes;
  kernel.walk([&](tile::LoadOp load) {
    if (load->getParentOfType<scf::ForOp>())
      operandAxes.insert(gridAxesOf(load.getIndices()) & 0b11);
  });
  return {-1, operandAxes.contains(0b01) && operandAxes.contains(0b10)};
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
  std::pair<scf::ForOp, Value> openLoop(bool paired) {
    Value total = number(1), first = block(),
          blocks = narrowed(tile::NumBlocksOp::create(b, b.getI64Type()));
    for (Value extent : extents)
      total = mul(total, extent);
    if (!paired) {
      auto loop = scf::ForOp::create(b, first, total, blocks);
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
  SmallVector<Value> positionOf(Value rest, Order order) {
    SmallVector<Value> ids(extents.size());
    auto axes = llvm::to_vector(llvm::seq<int>(extents.size()));
    if (order.pairedAxis > 0)
      std::rotate(axes.begin(), axes.begin() + order.pairedAxis,
                  axes.begin() + order.pairedAxis + 1);
    for (int axis : axes) {
      ids[axis] = axis == axes.back() ? rest : rem(rest, extents[axis]);
      rest = div(rest, extents[axis]);
    }
    if (order.pairedAxis >= 0) {
      Value &id = ids[order.pairedAxis];
      Value half = div(id, number(2)), last = sub(extents[order.pairedAxis], number(1));
      id = arith::SelectOp::create(b, arith::TruncIOp::create(b, b.getI1Type(), id), half,
                                   sub(last, half));
    } else if (order.striped) {
      Value place = add(mul(ids[1], extents[0]), ids[0]), tall = number(stripeHeight);
      Value top = mul(div(div(place, extents[1]), tall), tall);
      Value height = make<arith::MinUIOp>(sub(extents[0], top), tall);
      place = sub(place, mul(top, extents[1]));
      ids[0] = add(top, rem(place, height));
      ids[1] = div(place, height);
    }
    for (Value &id : ids)
      id = type.isInteger(64) ? id : arith::ExtUIOp::create(b, b.getI64Type(), id);
    return ids;
  }

private:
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
    Order order = persistent ? chooseOrder(kernel) : Order();

    auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &body);
    Numbering numbering(b, kernel);
    auto [loop, number] = persistent || !isNarrow(kernel)
                              ? numbering.openLoop(order.pairedAxis >= 0)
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
