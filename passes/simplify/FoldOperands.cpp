//===- FoldOperands.cpp - Make one load of a `where` or a `concat` --------===//
//
//   a @ where(mask, load b[...], 0)        =>  a @ (load b[...] mask mask)
//   a @ concat([load b[p], load b[q]])     =>  a @ load b[p if row < 16 else q, ...]
//
// The operand can then be copied to shared memory as it is. One that is the same in
// each iteration of its loop is loaded before that, up to a quarter of shared memory.
//
// Skips: loads with masks, with other uses, or of several tensors; a tensor that
//        the kernel writes; a result that could not be such a copy.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/ProductOperand.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FOLDOPERANDS
#include "passes/Passes.h.inc"

namespace {

constexpr int mostParts = 16;

/// The load that gives `tile`, if it may move to the place of its one use.
tile::LoadOp movableLoadOf(Value tile) {
  auto load = tile.getDefiningOp<tile::LoadOp>();
  return load && load->hasOneUse() && !load.getMask() && !load.getOther() &&
                 load->getBlock() == load->user_begin()->getBlock() && isConstant(load.getView())
             ? load
             : nullptr;
}

Value filled(ImplicitLocOpBuilder &b, Type like, Value scalar) {
  return tile::SplatOp::create(b, cast<TensorType>(like).clone(scalar.getType()), scalar);
}

Value allTrue(ImplicitLocOpBuilder &b, Type like) {
  return filled(b, like, arith::ConstantIntOp::create(b, true, 1));
}

tile::LoadOp foldWhere(ImplicitLocOpBuilder &b, arith::SelectOp select) {
  for (unsigned arm : {1, 2}) {
    tile::LoadOp load = movableLoadOf(select->getOperand(arm));
    if (!load ||
        splatConstantOf(select->getOperand(3 - arm)) != b.getZeroAttr(getElementTypeOrSelf(load)))
      continue;
    Value mask = select.getCondition();
    if (arm == 2)
      mask = arith::XOrIOp::create(b, mask, allTrue(b, mask.getType()));
    auto masked = cast<tile::LoadOp>(b.clone(*load));
    masked.getMaskMutable().assign(mask);
    return masked;
  }
  return nullptr;
}

/// A tile, as a load whose subscripts are all tiles.
struct Gathered {
  Value view, mask;
  SmallVector<Value> indices;
  Location location;
};

std::optional<Gathered> asGathered(ImplicitLocOpBuilder &b, tile::GatherOp gather) {
  tile::LoadOp load = movableLoadOf(gather.getSource());
  if (!load || !Access(load).isWindow() ||
      !llvm::all_of(gather.getIndices().getTypes(), llvm::IsaPred<TensorType>))
    return std::nullopt;
  Access access(load);
  Type type = gather.getType();
  Gathered found{access.view, allTrue(b, type), {}, load.getLoc()};
  for (auto [start, along] : llvm::zip_equal(access.indices, access.window)) {
    Value index = filled(b, type, start);
    found.indices.push_back(
        along < 0 ? index : arith::AddIOp::create(b, index, gather.getIndices()[along]));
  }
  for (auto [index, extent] : llvm::zip_equal(gather.getIndices(), access.shape)) {
    if (auto iota = index.getDefiningOp<tile::IotaOp>();
        iota && iota.getType().getDimSize(iota.getAxis()) <= extent)
      continue;
    Value end = filled(b, type, arith::ConstantIntOp::create(b, extent, 64));
    found.mask = arith::AndIOp::create(
        b, found.mask, arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index, end));
  }
  return found;
}

/// The frontend writes `concat` as a choice among gathers.
std::optional<Gathered> asGathered(ImplicitLocOpBuilder &b, Value tile, int &parts) {
  if (auto gather = tile.getDefiningOp<tile::GatherOp>())
    return asGathered(b, gather);
  auto select = tile.getDefiningOp<arith::SelectOp>();
  if (!select || ++parts > mostParts)
    return std::nullopt;
  std::optional<Gathered> chosen = asGathered(b, select.getTrueValue(), parts);
  std::optional<Gathered> other = chosen ? asGathered(b, select.getFalseValue(), parts) : chosen;
  if (!other || other->view != chosen->view)
    return std::nullopt;
  for (auto [index, otherwise] : llvm::zip_equal(chosen->indices, other->indices))
    index = arith::SelectOp::create(b, select.getCondition(), index, otherwise);
  chosen->mask = arith::SelectOp::create(b, select.getCondition(), chosen->mask, other->mask);
  return chosen;
}

/// What it builds in vain is dead, and goes with the next tidying.
void fold(Value operand) {
  bool transposed = false;
  auto select = untransposed(operand, transposed).getDefiningOp<arith::SelectOp>();
  if (!select || !isa<TensorType>(select.getCondition().getType()))
    return;
  ImplicitLocOpBuilder b(select.getLoc(), select);
  tile::LoadOp load = foldWhere(b, select);
  int parts = 1;
  if (std::optional<Gathered> all = load ? std::nullopt : asGathered(b, select, parts))
    load = tile::LoadOp::create(b, all->location, select.getType(), all->view, all->indices,
                                all->mask, Value(), nullptr);
  if (load && Transfer::of(load, /*mayBeUnaligned=*/parts == 1))
    select.replaceAllUsesWith(load.getResult());
}

/// Its buffer is then held throughout the loop, so it takes its bytes from `room`.
void hoist(Value operand, int64_t &room) {
  bool transposed = false;
  auto load = untransposed(operand, transposed).getDefiningOp<tile::LoadOp>();
  auto loop = load ? dyn_cast<scf::ForOp>(load->getParentOp()) : nullptr;
  if (!loop || !isConstant(load.getView()) || load.getMask() || load.getOther())
    return;
  Access access(load);
  int64_t bytes = llvm::product_of(access.shape) * sm::bytesOf(access.element);
  if (bytes <= room && access.isWindow() &&
      llvm::all_of(access.indices, [&](Value index) { return hoistScalar(index, loop); })) {
    load->moveBefore(loop);
    room -= bytes;
  }
}

struct FoldOperands : impl::FoldOperandsBase<FoldOperands> {
  void runOnOperation() override {
    int64_t room = isFrugal(getOperation()) ? 0 : sm::targetOf(getOperation()).sharedBytes / 4;
    getOperation().walk([&](tile::DotOp dot) {
      fold(dot.getLhs());
      fold(dot.getRhs());
      hoist(dot.getLhs(), room);
      hoist(dot.getRhs(), room);
    });
  }
};

} // namespace
} // namespace tilec
