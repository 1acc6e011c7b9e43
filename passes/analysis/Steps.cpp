//===- Steps.cpp - Stride, divisibility and constancy ---------------------===//
#include "passes/analysis/Steps.h"

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/LinearForm.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;

namespace tilec {
namespace {

/// Beyond this many ops back, nothing is known. It bounds the recursion.
constexpr int maxDepth = 200;
constexpr int64_t whole = Steps::whole;

Steps constant(int64_t divisor) { return {0, whole, divisor}; }

int64_t product(int64_t a, int64_t b) { return std::min(a * b, whole); }

std::optional<int64_t> integerIn(Value value) {
  auto number = dyn_cast_or_null<IntegerAttr>(splatConstantOf(value));
  return number ? std::optional(number.getValue().getSExtValue()) : std::nullopt;
}

/// What control flow may hand on as `value`, the earliest first.
SmallVector<Value> valuesPassedAs(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  RegionBranchInverseSuccessorMapping sources;
  if (auto branch = dyn_cast<RegionBranchOpInterface>(op))
    branch.getSuccessorInputOperandMapping(sources);
  // The mapping lists them by address, which differs from run to run.
  auto position = [&](OpOperand *source) {
    Operation *owner = source->getOwner();
    return owner == op ? 0 : owner->getParentRegion()->getRegionNumber() + 1;
  };
  SmallVector<OpOperand *> found(sources[value]);
  llvm::sort(found, [&](OpOperand *a, OpOperand *b) { return position(a) < position(b); });
  return llvm::map_to_vector(found, [](OpOperand *source) { return source->get(); });
}

/// The launcher has checked that a tensor's rows are whole vectors.
int64_t divisorAsExtent(Value value) {
  for (Operation *user : value.getUsers())
    if (auto view = dyn_cast<tile::ViewOp>(user);
        view && factsOf(view).wholeVectors && view.getExtents()[factsOf(view).unitAxis] == value)
      return 128 / view.getType().getElementType().getIntOrFloatBitWidth();
  return 1;
}

/// `x // by` or `x % by`, rounded down, for a positive `by`.
struct Division {
  Value dividend;
  int64_t by;
  bool isRemainder;
};

std::optional<Division> divisionIn(Operation *op) {
  // The frontend writes `%` as `r + by if r < 0 else r`.
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto rest = select.getFalseValue().getDefiningOp<arith::RemSIOp>();
    auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
    auto sum = select.getTrueValue().getDefiningOp<arith::AddIOp>();
    if (!rest || !test || !sum || test.getPredicate() != arith::CmpIPredicate::slt ||
        test.getLhs() != rest || !isZero(test.getRhs()) || sum.getLhs() != rest ||
        integerIn(sum.getRhs()) != integerIn(rest.getRhs()))
      return std::nullopt;
    op = rest;
  } else if (!isa<arith::FloorDivSIOp, arith::DivUIOp, arith::RemUIOp, arith::ShRSIOp,
                  arith::ShRUIOp, arith::AndIOp>(op)) {
    return std::nullopt;
  }
  int64_t by = integerIn(op->getOperand(1)).value_or(0);
  if (by <= 0 || by >= whole || (isa<arith::AndIOp>(op) && !llvm::isMask_64(by)))
    return std::nullopt;
  by += isa<arith::AndIOp>(op);
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    by = int64_t{1} << std::min<int64_t>(by, 30);
  return Division{op->getOperand(0), by, isa<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op)};
}

/// In runs that cross no multiple of `period`, which is a power of two.
Steps withinPeriods(const Steps &steps, int64_t period) {
  if (!steps.stride)
    return steps;
  return steps.inRunsOf(steps.stride == 1 ? std::min(steps.divisor, period) : 1);
}

Steps scaled(Steps steps, int64_t factor) {
  if (factor <= -whole || factor >= whole)
    steps = steps.inRunsOf(steps.constancy());
  return {steps.stride ? steps.stride * factor : 0, steps.run,
          product(steps.divisor, powerOfTwoIn(factor))};
}

} // namespace

Steps Steps::inRunsOf(int64_t length) const {
  if (length >= run)
    return *this;
  return {length > 1 ? stride : 0, length, std::min(divisor, powerOfTwoIn(stride * length)), likely,
          followsData};
}

Steps StepAnalysis::along(Value value, int axis) {
  ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
  if (shape.empty() || (axis >= 0 && shape[axis] == 1))
    axis = -1;
  if (auto found = known.find({value, axis}); found != known.end())
    return found->second;
  Steps steps = ++depth < maxDepth ? infer(value, axis) : Steps();
  --depth;
  if (std::abs(steps.stride) >= whole)
    steps = steps.inRunsOf(1);
  if (axis < 0 || steps.run >= shape[axis])
    steps.run = whole;
  if (steps.isConstant())
    steps = {0, whole, steps.divisor, Steps::None, false};
  if (shape.empty())
    steps.divisor = std::max(steps.divisor, divisorAsExtent(value));
  return known[{value, axis}] = steps;
}

Steps StepAnalysis::infer(Value value, int axis) {
  if (splatConstantOf(value))
    return constant(powerOfTwoIn(integerIn(value).value_or(1)));
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions())
    return ofControlFlow(value, axis);
  if (auto iota = dyn_cast<tile::IotaOp>(op)) {
    if (static_cast<int>(iota.getAxis()) == axis)
      return {1, whole, whole, Steps::One, false};
    return constant(iota.getType().getDimSize(iota.getAxis()) == 1 ? whole : 1);
  }
  if (isa<tile::SplatOp, sm::ConvertOp>(op))
    return along(op->getOperand(0), axis);
  if (auto axes = sourceAxesOf(op))
    return along(op->getOperand(0), axis < 0 ? -1 : (*axes)[axis]);
  if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    if (axis < 0)
      return along(reshape.getSource(), -1);
    std::optional<AxisMatch> match = matchAxis(reshape, axis);
    return match ? along(reshape.getSource(), match->source).inRunsOf(match->run) : Steps();
  }
  if (auto below = dyn_cast<tile::BelowOp>(op)) {
    ArrayRef<int64_t> slopes = below.getSlopes();
    if (axis < 0 || !slopes[axis])
      return constant(1);
    Steps steps{0, 1, 1, Steps::Far, false};
    if (llvm::count(slopes, 0) + 1 != std::ssize(slopes))
      return steps;
    if (slopes[axis] == 1)
      steps.run = along(below.getBound(), -1).divisor;
    else if (std::optional<int64_t> bound = integerIn(below.getBound());
             bound && slopes[axis] == -1)
      steps.run = powerOfTwoIn(uint64_t{1} - *bound);
    return steps;
  }
  if (auto load = dyn_cast<tile::LoadOp>(op); load && axis >= 0) {
    if (load.getWindow() && llvm::is_contained(load.getWindowAttr().asArrayRef(), axis))
      return {};
    Steps steps = constant(1);
    for (Value operand : op->getOperands().drop_front())
      steps.run = std::min(steps.run, along(operand, axis).constancy());
    return steps;
  }
  return op->hasTrait<OpTrait::Elementwise>() ? ofElementwise(op, axis) : Steps();
}

Steps StepAnalysis::ofControlFlow(Value value, int axis) {
  if (scf::ForOp loop = loopCountedBy(value))
    return constant(
        std::min(along(loop.getLowerBound(), -1).divisor, along(loop.getStep(), -1).divisor));
  SmallVector<Value> passed = valuesPassedAs(value);
  Steps steps;
  if (!passed.empty() && axis >= 0)
    steps.likely = along(passed[0], axis).likely;
  if (passed.empty() || isa<TensorType>(value.getType()))
    return steps;
  known[{value, -1}] = constant(1); // For what a loop makes of it.
  steps.divisor = whole;
  for (Value each : passed)
    steps.divisor = std::min(steps.divisor, along(each, -1).divisor);
  return steps;
}

Steps StepAnalysis::ofElementwise(Operation *op, int axis) {
  Steps steps{0, whole, 1, Steps::None, false};
  SmallVector<Steps, 3> in;
  int64_t run = whole;
  for (Value operand : op->getOperands()) {
    const Steps &each = in.emplace_back(along(operand, axis));
    run = std::min(run, each.run);
    steps.run = std::min(steps.run, each.constancy());
    steps.followsData |= each.followsData;
    if (!getElementTypeOrSelf(operand).isInteger(1))
      steps.likely = std::max(steps.likely, each.likely);
  }
  if (steps.likely != Steps::None && isa<arith::MulIOp, arith::ShLIOp>(op))
    steps.likely = Steps::Far;
  auto take = [&](const Steps &found) {
    return Steps{found.stride, found.run, found.divisor, steps.likely, steps.followsData};
  };
  auto divisorOf = [&](int operand, int64_t length) {
    return in.end()[operand].inRunsOf(length).divisor;
  };

  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    int64_t left = in[0].inRunsOf(run).stride, right = in[1].inRunsOf(run).stride;
    int64_t divisor = std::min(divisorOf(-2, run), divisorOf(-1, run));
    if (op->getResultTypes()[0].isInteger())
      divisor = std::max(divisor, divisorOfSum(op->getResult(0)));
    return take({isa<arith::AddIOp>(op) ? left + right : left - right, run, divisor});
  }
  if (isa<arith::MulIOp>(op)) {
    for (int side : {1, 0})
      if (std::optional<int64_t> factor = integerIn(op->getOperand(side)))
        return take(scaled(in[1 - side], *factor));
    steps.divisor = product(divisorOf(-2, steps.run), divisorOf(-1, steps.run));
  } else if (isa<arith::ShLIOp>(op)) {
    if (int64_t count = integerIn(op->getOperand(1)).value_or(-1); count >= 0 && count < 30)
      return take(scaled(in[0], int64_t{1} << count));
  } else if (isa<arith::TruncIOp>(op)) {
    return take(in[0]);
  } else if (isa<arith::ExtSIOp, arith::ExtUIOp>(op)) {
    unsigned width = getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth();
    return take(withinPeriods(in[0], int64_t{1} << (width - 1)));
  } else if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    unsigned width = getElementTypeOrSelf(compare.getLhs()).getIntOrFloatBitWidth();
    int64_t period = std::min(divisorOf(-1, run), int64_t{1} << std::min(width - 1, 30U));
    if (!in[1].stride && llvm::is_contained({slt, sge, ult, uge}, compare.getPredicate()))
      steps.run = withinPeriods(in[0].inRunsOf(run), period).run;
  } else if (std::optional<Division> division = divisionIn(op)) {
    int64_t period = powerOfTwoIn(division->by);
    Steps parts = withinPeriods(along(division->dividend, axis), period);
    return take(division->isRemainder
                    ? Steps{parts.stride, parts.run, std::min(parts.divisor, period)}
                    : Steps{0, parts.run, 1});
  } else if (isa<arith::SelectOp, arith::MinSIOp, arith::MaxSIOp>(op)) {
    if (isa<arith::SelectOp>(op) && !in[0].stride && in[1].stride == in[2].stride && run > 1)
      steps = take({in[1].stride, run});
    steps.divisor = std::min(divisorOf(-2, steps.run), divisorOf(-1, steps.run));
  }
  return steps;
}

/// Terms may cancel, as in `n - (n - k)`.
int64_t StepAnalysis::divisorOfSum(Value sum) {
  LinearForm form(sum);
  int64_t divisor = powerOfTwoIn(form.offset);
  for (auto [term, factor] : form.factors)
    divisor = std::min(divisor, product(powerOfTwoIn(factor), along(term, -1).divisor));
  return divisor;
}

} // namespace tilec
