//===- Identities.cpp - Algebra that spares a gradient some passes --------===//
#include "gradient/Identities.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tilec::gradient {
namespace {

/// How a value changes if some `c` is added to each element of the shift.
struct Change {
  enum Kind { Adds, Scales, Unknown };

  Kind kind = Unknown; ///< It gains `rate * c`, or is multiplied by `exp(rate * c)`.
  double rate = 1;
  SmallVector<int> axes = {}; ///< For each axis, the shift's own that it runs along, or -1.
};

/// Follows a change through the ops. Values that are missing do not change.
class Changes {
public:
  explicit Changes(Value shift) {
    Change &first = known[shift] = {Change::Adds};
    for (auto [axis, extent] : llvm::enumerate(tile::shapeOf(shift.getType())))
      first.axes.push_back(extent == 1 ? -1 : int(axis));
  }

  bool has(Value value) const { return known.contains(value); }

  void follow(Operation *op) {
    auto changed = llvm::filter_to_vector(op->getOperands(), [&](Value v) { return has(v); });
    if (changed.empty())
      return;
    Change change = known.at(changed[0]);
    for (Value other : changed)
      if (known.at(other).kind == Change::Unknown || known.at(other).axes != change.axes)
        change = {};
    if (change.kind != Change::Unknown)
      change = op->hasTrait<OpTrait::Elementwise>() ? afterArithmetic(op, change)
                                                    : afterMoving(op, change);
    if (change.kind == Change::Unknown || change.rate != 0)
      for (Value result : op->getResults())
        known[result] = change;
  }

private:
  /// NaN if `value` changes in the other way.
  double rateOf(Value value, Change::Kind kind) const {
    return !has(value) ? 0 : known.at(value).kind == kind ? known.at(value).rate : NAN;
  }

  Change afterArithmetic(Operation *op, const Change &change) const {
    auto as = [&](Change::Kind kind, double rate) {
      return std::isfinite(rate) ? Change{kind, rate, change.axes} : Change();
    };
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      return change;
    bool adds = change.kind == Change::Adds;
    Value a = op->getOperand(isa<arith::SelectOp>(op) ? 1 : 0), b = op->getOperands().back();
    double first = rateOf(a, change.kind), second = rateOf(b, change.kind);
    if (isa<arith::NegFOp>(op))
      return as(change.kind, adds ? -first : first);
    if (isa<math::ExpOp, math::Exp2Op>(op) && adds)
      return as(Change::Scales, isa<math::ExpOp>(op) ? first : first * std::numbers::ln2);
    if (isa<math::LogOp, math::Log2Op>(op) && !adds)
      return as(Change::Adds, isa<math::LogOp>(op) ? first : first / std::numbers::ln2);
    if (isa<arith::AddFOp, arith::SubFOp>(op))
      return as(change.kind, !adds                    ? (first == second ? first : NAN)
                             : isa<arith::AddFOp>(op) ? first + second
                                                      : first - second);
    if (isa<arith::MulFOp>(op))
      return as(change.kind,
                adds ? change.rate * constantOf(has(a) ? b : a).value_or(NAN) : first + second);
    if (isa<arith::DivFOp>(op))
      return as(change.kind, adds ? first / constantOf(b).value_or(NAN) : first - second);
    if (!isa<arith::SelectOp>(op))
      return {};
    double fill = constantOf(has(a) ? b : a).value_or(NAN);
    return first == second || (adds ? std::isinf(fill) : fill == 0) ? change : Change();
  }

  Change afterMoving(Operation *op, Change change) const {
    if (op->getNumResults() != 1)
      return {};
    ArrayRef<int64_t> from = tile::shapeOf(op->getOperand(0).getType());
    ArrayRef<int64_t> to = tile::shapeOf(op->getResult(0).getType());
    SmallVector<int> axes = change.axes;
    if (isa<tile::SplatOp, tile::BroadcastOp>(op)) {
      change.axes.resize(to.size(), -1);
    } else if (auto permute = dyn_cast<tile::PermuteOp>(op)) {
      change.axes = llvm::map_to_vector(permute.getOrder(), [&](int axis) { return axes[axis]; });
    } else if (isa<tile::ReshapeOp>(op)) {
      auto isLong = [](int64_t extent) { return extent != 1; };
      if (!llvm::equal(llvm::make_filter_range(from, isLong), llvm::make_filter_range(to, isLong)))
        return {};
      change.axes.clear();
      size_t next = 0;
      for (int64_t extent : to) {
        while (extent != 1 && from[next] == 1)
          ++next;
        change.axes.push_back(extent == 1 ? -1 : axes[next++]);
      }
    } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      using enum arith::AtomicRMWKind;
      if (axes[reduce.getAxis()] >= 0 || reduce.getKind() == mulf ||
          (reduce.getKind() == addf && change.kind == Change::Adds))
        return {};
      change.axes.erase(change.axes.begin() + reduce.getAxis());
    } else {
      auto dot = dyn_cast<tile::DotOp>(op);
      if (!dot || change.kind != Change::Scales || has(dot.getLhs()) == has(dot.getRhs()) ||
          constantOf(dot.getAcc()) != 0.0 || axes.end()[has(dot.getLhs()) ? -1 : -2] >= 0)
        return {};
    }
    return change;
  }

  DenseMap<Value, Change> known;
};

/// The use scales each element of its value, by a factor that the value is no part of.
bool scales(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::SelectOp>(op))
    return constantOf(op->getOperand(3 - use.getOperandNumber())) == 0.0;
  if (isa<arith::TruncFOp>(op)) // A cast to 8 bits saturates.
    return !getElementTypeOrSelf(op->getResult(0)).isFloat(8);
  return isa<arith::ExtFOp, arith::MulFOp>(op) ||
         (isa<arith::DivFOp>(op) && use.getOperandNumber() == 0);
}

} // namespace

bool isCancelledShift(ArrayRef<Operation *> ops, ValueRange outputs) {
  using enum arith::AtomicRMWKind;
  auto shift = dyn_cast<tile::ReduceOp>(ops[0]);
  if (!shift || !llvm::is_contained({maximumf, minimumf}, shift.getKind()))
    return false;
  Changes changes(shift);
  auto changed = [&](Value value) { return changes.has(value); };
  for (Operation *op : ops.drop_front()) {
    if (Memory::writes(op) && llvm::any_of(op->getOperands(), changed))
      return false;
    changes.follow(op);
  }
  return llvm::none_of(outputs, changed);
}

Type productTypeOf(tile::DotOp op) {
  Type type = getElementTypeOrSelf(op.getLhs());
  return type.isFloat(8) ? BFloat16Type::get(type.getContext()) : type;
}

Var sumTimesGradient(Sweep &sweep, Value value, int axis) {
  Type type = getElementTypeOrSelf(value);
  OpOperand *use = sweep.onlySourceOf(value);
  while (use && scales(*use))
    use = sweep.onlySourceOf(use->getOwner()->getResult(0));
  auto dot = use ? dyn_cast<tile::DotOp>(use->getOwner()) : nullptr;
  ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
  if (!dot || constantOf(dot.getAcc()) != 0.0 ||
      axis != std::ssize(shape) - 1 - use->getOperandNumber())
    return {};
  Var result = sweep(dot);
  int64_t length = result.shape()[axis];
  if (!tile::isNamed(shape[axis]) && (tile::isNamed(length) || length >= shape[axis]))
    return {};
  // Where the product is rounded as its operands were, that is what is kept of it.
  OpOperand *next = sweep.onlySourceOf(dot);
  if (auto rounded = next ? dyn_cast<arith::TruncFOp>(next->getOwner()) : nullptr;
      rounded && getElementTypeOrSelf(rounded.getType()) == productTypeOf(dot))
    result = sweep(rounded);
  return (result * sweep.gradientOf(dot).to(productTypeOf(dot))).sum(axis).to(type);
}

} // namespace tilec::gradient
