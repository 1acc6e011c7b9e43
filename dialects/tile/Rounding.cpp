//===- Rounding.cpp - Where arithmetic may round otherwise than written ---===//
#include "dialects/tile/Rounding.h"

#include "dialects/tile/TileDialect.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::tile {
namespace {

bool isSingle(Value value) { return getElementTypeOrSelf(value).isF32(); }

/// Its size if it is a constant, and otherwise 0.
double sizeOf(Value value) {
  auto splat = value.getDefiningOp<SplatOp>();
  APFloat constant(0.0);
  matchPattern(splat ? splat.getSource() : value, m_ConstantFloat(&constant));
  return std::abs(constant.convertToDouble());
}

bool isInfinite(Value value) { return std::isinf(sizeOf(value)); }

/// Whether a last bit of an operand can change the result by more than a last bit.
bool isDiscontinuous(Operation *op) {
  if (auto test = dyn_cast<arith::CmpFOp>(op))
    return test.getLhs() != test.getRhs() && llvm::none_of(op->getOperands(), isInfinite);
  return isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp, arith::RemFOp>(op);
}

/// Whether its derivative may be discontinuous.
bool hasKink(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() != arith::AtomicRMWKind::addf;
  auto redirect = dyn_cast<RedirectOp>(op);
  return (redirect && redirect.getRule()) ||
         isa<arith::MaximumFOp, arith::MinimumFOp, math::AbsFOp, ScanOp>(op);
}

/// Whether `op` lets the bits of its operands out of `f32` arithmetic, other than by narrowing.
bool exposes(Operation *op) {
  return isa<StoreOp, AtomicOp, GradOp, arith::ExtFOp, arith::FPToSIOp, arith::FPToUIOp,
             arith::BitcastOp>(op);
}

/// What `value` is computed from, or for one that a region's op passes on, what it may be.
SmallVector<Value> sourcesOf(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    argument = argument ? argument : loop.getTiedLoopRegionIterArg(cast<OpResult>(value));
    return {loop.getTiedLoopInit(argument)->get(), loop.getTiedLoopYieldedValue(argument)->get()};
  }
  SmallVector<Value> sources(op->getOperands());
  if (isa<scf::IfOp, scf::WhileOp, ScanOp>(op))
    for (Region &region : op->getRegions())
      llvm::append_range(sources, region.front().getTerminator()->getOperands());
  return sources;
}

/// The `f32` values that the operands of the ops that `starts` accepts are made from.
DenseSet<Value> feeding(Operation *function, function_ref<bool(Operation *)> starts,
                        function_ref<bool(Operation *)> stops) {
  SmallVector<Value> work;
  function->walk([&](Operation *op) {
    if (starts(op))
      llvm::append_range(work, op->getOperands());
  });
  DenseSet<Value> found;
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (isSingle(value) && found.insert(value).second && !stops(value.getDefiningOp()))
      work.append(sourcesOf(value));
  }
  return found;
}

bool isOnlySummed(Operation *op) {
  if (!op->hasOneUse() || op->user_begin()->getBlock() != op->getBlock())
    return false;
  auto reduce = dyn_cast<ReduceOp>(*op->user_begin());
  return reduce ? reduce.getKind() == arith::AtomicRMWKind::addf
                : isa<arith::AddFOp, arith::SubFOp>(*op->user_begin());
}

/// Finds whether the elements of a value reach more than one use, other than by way of a sum.
class Showings {
public:
  explicit Showings(Operation *function) {
    function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (isa<DotOp>(op) || (reduce && reduce.getKind() == arith::AtomicRMWKind::addf))
        return;
      bool passesOn = op->getNumResults() == 1 &&
                      (op->hasTrait<OpTrait::Elementwise>() ||
                       isa<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, GatherOp>(op));
      int each = passesOn ? counts.lookup(op->getResult(0)) : 1;
      for (Value operand : op->getOperands())
        counts[operand] = std::min(counts.lookup(operand) + each, 2);
    });
  }

  bool areSeveral(Value value) const { return counts.lookup(value) > 1; }

private:
  DenseMap<Value, int> counts;
};

/// The values whose last bits matter.
DenseSet<Value> exactIn(Operation *function) {
  DenseSet<Value> exact = feeding(function, exposes, [](Operation *) { return false; });
  // An exponential is approximate anyway, and softmax compares a sum of those with 0.
  exact.insert_range(feeding(function, isDiscontinuous, [](Operation *op) {
    return isa_and_present<math::ExpOp, math::Exp2Op>(op);
  }));
  return exact;
}

} // namespace

void chooseReciprocals(Operation *func) {
  DenseSet<Value> exact = exactIn(func);
  exact.insert_range(feeding(func, hasKink, [](Operation *op) {
    auto redirect = dyn_cast_if_present<RedirectOp>(op);
    return redirect && redirect.getArguments().empty();
  }));
  func->walk([&](arith::DivFOp op) {
    if (isSingle(op) && !exact.contains(op))
      op.setFastmath(arith::FastMathFlags::arcp);
  });
}

void chooseRounding(Operation *function) {
  using arith::FastMathFlags;
  DenseSet<Value> exact = exactIn(function);
  auto ifSummed = [](Operation *op) {
    return isOnlySummed(op) ? FastMathFlags::contract : FastMathFlags::none;
  };
  function->walk([&](arith::MulFOp op) { op.setFastmath(ifSummed(op)); });
  function->walk([&](arith::DivFOp op) {
    if (isSingle(op) && !exact.contains(op))
      op.setFastmath(FastMathFlags::arcp | ifSummed(op));
  });
  function->walk([&](math::ErfOp op) {
    if (isSingle(op) && !exact.contains(op) && isOnlySummed(op) &&
        llvm::any_of(op->user_begin()->getOperands(), [](Value each) { return sizeOf(each) == 1; }))
      op.setFastmath(FastMathFlags::afn);
  });
  Showings showings(function);
  auto flag = [&](auto exp) {
    if (isSingle(exp) && !showings.areSeveral(exp))
      exp.setFastmath(FastMathFlags::afn);
  };
  function->walk([&](math::ExpOp exp) { flag(exp); });
  function->walk([&](math::Exp2Op exp) { flag(exp); });
}

} // namespace tilec::tile
