//===- Rules.cpp - What each op passes back -------------------------------===//
//
// `g` is the gradient of an op's result `y`, and its operands are `a` and `b`.
// At a kink, a rule makes the choice that PyTorch does.
//
//===----------------------------------------------------------------------===//
#include "gradient/Identities.h"
#include "gradient/Softmax.h"
#include "gradient/Sweep.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tilec::gradient {
namespace {

using enum arith::CmpFPredicate;
using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2;

using Derivative = Vars (*)(Var g, Var y, Var a, Var b);

/// A mask stays outermost. It then drops a NaN that it hides, and can bound a product's loop.
Vars elementwise(Sweep &sweep, Operation *op, Derivative derivative) {
  auto [g, mask] = sweep.gradientOf(op->getResult(0)).unmasked();
  Vars passed = derivative(g, sweep(op->getResult(0)), sweep(op->getOperand(0)),
                           op->getNumOperands() > 1 ? sweep(op->getOperand(1)) : Var());
  for (Var &each : passed)
    each = each.onlyWhere(mask);
  return passed;
}

class Table {
public:
  Table();

  llvm::StringMap<Rule> rules;

private:
  template <typename... Ops>
  void nothing() {
    (rules.try_emplace(Ops::getOperationName()), ...);
  }
  template <typename Op>
  void general(Vars (*rule)(Sweep &, Op)) {
    rules[Op::getOperationName()] = [rule](Sweep &sweep, Operation *op) {
      return rule(sweep, cast<Op>(op));
    };
  }
  template <typename Op>
  void binary(Derivative derivative) {
    rules[Op::getOperationName()] = [derivative](Sweep &sweep, Operation *op) {
      return elementwise(sweep, op, derivative);
    };
  }
  template <typename Op, typename Formula>
  void unary(Formula) {
    binary<Op>([](Var g, Var y, Var a, Var) -> Vars { return {Formula()(g, y, a)}; });
  }
};

/// The operand that `loses` gets nothing, and a tie is halved.
template <arith::CmpFPredicate loses>
Vars extremeRule(Var g, Var, Var a, Var b) {
  Var share = where(compare(OEQ, a, b), g * 0.5, g);
  return {share.onlyWhere(~compare(loses, a, b)), share.onlyWhere(~compare(loses, b, a))};
}

Vars powerRule(Var g, Var y, Var a, Var b) {
  Var lower = a.make<math::PowFOp>(a.ir, (b - 1).ir);
  return {(g * b * lower).onlyWhere(compare(UNE, b, 0)),
          (g * y * a.map<math::LogOp>()).onlyWhere(~(compare(OEQ, a, 0) & compare(OGE, b, 0)))};
}

Vars angleRule(Var g, Var, Var a, Var b) {
  Var square = a * a + b * b, isAway = compare(UNE, square, 0);
  return {(g * b / square).onlyWhere(isAway), (-g * a / square).onlyWhere(isAway)};
}

/// One formula for the exponential, its sum and the quotient, in which no division is left.
bool passesSoftmax(Sweep &sweep, arith::DivFOp op) {
  std::optional<Softmax> softmax = softmaxOf(op);
  if (!softmax || llvm::any_of(softmax->parts, [&](Value each) { return sweep.isInput(each); }))
    return false;
  Var y = sweep(op), g = sweep.gradientOf(op), mean = sumTimesGradient(sweep, op, softmax->axis);
  mean = mean ? mean : (g * y).sum(softmax->axis);
  sweep.add(softmax->exponent, y * (g - mean.broadcast(y.shape())));
  return true;
}

Vars divideRule(Sweep &sweep, arith::DivFOp op) {
  if (passesSoftmax(sweep, op))
    return {};
  Vars passed = elementwise(sweep, op,
                            [](Var g, Var y, Var, Var b) -> Vars { return {g / b, -(g * y) / b}; });
  auto repeated = op.getRhs().getDefiningOp<tile::BroadcastOp>();
  if (!repeated || sweep.isInput(repeated))
    return passed;
  Var divisor = sweep(repeated.getSource());
  for (auto [axis, extent] : llvm::enumerate(divisor.shape()))
    if (Var total = extent == 1 ? sumTimesGradient(sweep, op, axis) : Var()) {
      sweep.add(divisor.ir, (-total / divisor.broadcast(total.shape())).sumTo(divisor.shape()));
      return {passed[0]};
    }
  return passed;
}

Vars selectRule(Sweep &sweep, arith::SelectOp op) {
  Var g = sweep.gradientOf(op), test = sweep(op.getCondition());
  return {{}, g.onlyWhere(test), g.onlyWhere(~test)};
}

Vars sumBackRule(Sweep &sweep, Operation *op) {
  return {sweep.gradientOf(op->getResult(0)).sumTo(sweep(op->getOperand(0)).shape())};
}

Vars reshapeRule(Sweep &sweep, tile::ReshapeOp op) {
  return {sweep.gradientOf(op).reshape(sweep(op.getSource()).shape())};
}

Vars permuteRule(Sweep &sweep, tile::PermuteOp op) {
  SmallVector<int32_t> back(op.getOrder().size());
  for (auto [place, axis] : llvm::enumerate(op.getOrder()))
    back[axis] = place;
  return {sweep.gradientOf(op).permute(back)};
}

Vars gatherRule(Sweep &sweep, tile::GatherOp op) {
  return {sweep.gradientOf(op).scatter(varsOf(sweep.builder, op.getIndices()),
                                       sweep(op.getSource()).shape())};
}

Vars scatterRule(Sweep &sweep, tile::ScatterOp op) {
  return {sweep.gradientOf(op).gather(varsOf(sweep.builder, op.getIndices()),
                                      sweep(op.getValues()).shape())};
}

/// What is rounded is what gets stored. An image keeps its axes there, so that their bounds pad it.
Var narrowed(Var g, Type type) {
  auto merged = g.ir.getDefiningOp<tile::ReshapeOp>();
  ArrayRef<int64_t> before = merged ? merged.getSource().getType().getShape() : g.shape();
  if (before.size() <= g.shape().size() || !llvm::all_of(before, ShapedType::isDynamic))
    return g.to(type);
  return g.with(merged.getSource()).to(type).reshape(g.shape());
}

Vars dotRule(Sweep &sweep, tile::DotOp op) {
  Type type = productTypeOf(op);
  // A scale waits for the results, unless it may be what keeps `g` in range.
  Var g = sweep.gradientOf(op);
  auto [plain, factor] = type.isF16() ? std::pair(g, 1.0) : g.unscaled();
  Var rounded = narrowed(plain, type);
  Var a = sweep(op.getLhs()).to(type), b = sweep(op.getRhs()).to(type);
  auto product = [&](Var left, Var right, Var model) {
    Value zeros = model.constant(0).ir;
    return g
        .make<tile::DotOp>(zeros.getType(), left.ir, right.ir, zeros,
                           type.isF32() ? op.getFormatAttr() : StringAttr())
        .scaled(factor);
  };
  return {product(rounded, b.transpose(), a), product(a.transpose(), rounded, b), g};
}

/// The product of all the elements before each one, or after it. Dividing would fail at a zero.
Var productOfOthers(Var a, int axis, bool after) {
  auto multiply = [](ArrayRef<Var> x, ArrayRef<Var> y) -> Vars { return {x[0] * y[0]}; };
  Var running = scan(a.wide(), axis, after, multiply)[0];
  int64_t by = after ? 1 : -1;
  return where(a.filled(a.builder->getBoolAttr(true)).shift(axis, by), running.shift(axis, by), 1);
}

/// Ties share equally. One call reduces along several axes as several ops, which count as one.
void shareAmongTies(Sweep &sweep, tile::ReduceOp op) {
  SmallVector<tile::ReduceOp> chain{op};
  for (auto inner = op; (inner = inner.getSource().getDefiningOp<tile::ReduceOp>()) &&
                        inner.getKind() == op.getKind() && inner.getLoc() == op.getLoc() &&
                        inner->hasOneUse();)
    chain.push_back(inner);
  Var a = sweep(chain.back().getSource()), extreme = a;
  Shape kept(a.shape());
  auto axes = llvm::to_vector(llvm::seq<int>(kept.size()));
  for (tile::ReduceOp each : llvm::reverse(chain)) {
    extreme = a.make<tile::ReduceOp>(each.getType(), each.getKind(), extreme.ir, each.getAxis(),
                                     /*ties=*/each == chain.back());
    kept[axes[each.getAxis()]] = 1;
    axes.erase(axes.begin() + each.getAxis());
  }
  Var wins = compare(OEQ, a, extreme.reshape(kept).broadcast(a.shape()));
  Var share = sweep.gradientOf(op).reshape(kept) / a.constant(1).onlyWhere(wins).sumTo(kept);
  sweep.add(a.ir, share.broadcast(a.shape()).onlyWhere(wins));
}

Vars reduceRule(Sweep &sweep, tile::ReduceOp op) {
  using enum arith::AtomicRMWKind;
  Var a = sweep(op.getSource());
  int axis = op.getAxis();
  bool makesAScalar = a.shape() == ArrayRef<int64_t>(1) && a.ir.getDefiningOp<tile::ReshapeOp>();
  if (op.getKind() != addf && op.getKind() != mulf && !makesAScalar) {
    shareAmongTies(sweep, op);
    return {};
  }
  Shape kept(a.shape());
  kept[axis] = 1;
  Var g = sweep.gradientOf(op).reshape(kept).broadcast(a.shape());
  return {op.getKind() != mulf
              ? g
              : g * productOfOthers(a, axis, false) * productOfOthers(a, axis, true)};
}

Vars loadRule(Sweep &sweep, tile::LoadOp op) {
  Var g = sweep.gradientOf(op);
  if (sweep.rounds)
    sweep.rounds->load(op, g);
  else
    sweep.memory.load(op, g);
  if (op.getOther())
    sweep.add(op.getOther(), g.onlyWhere(~sweep.memory.isReached(op)));
  return {};
}

Var takeWritten(Sweep &sweep, auto op) {
  return sweep.rounds ? sweep.rounds->write(op) : sweep.memory.write(op);
}

Vars storeRule(Sweep &sweep, tile::StoreOp op) { return {takeWritten(sweep, op)}; }

Vars atomicRule(Sweep &sweep, tile::AtomicOp op) {
  Var g = takeWritten(sweep, op);
  if (sweep.gradientOf(op))
    throw Obstacle{op.getLoc(), "the old values that an atomic gives have no derivative, since "
                                "they depend on the order of the updates; `detach` them"};
  if (g && sweep.isActive(op) && op.getKind() != arith::AtomicRMWKind::addf)
    throw Obstacle{op.getLoc(), "of the atomics, only `atomic_add` has a derivative; put this one "
                                "in a `def` that has a `@gradient`, or `detach` what it writes"};
  return {g};
}

Vars launchRule(Sweep &sweep, tile::LaunchOp op) {
  if (sweep.memory.launch(op) && sweep.isActive(op))
    throw Obstacle{op.getLoc(), "a gradient has to pass through the kernel `" +
                                    tile::signatureOf(tile::kernelOf(op)).name +
                                    "`, which has no derivative; launch it in a `def` that has a "
                                    "`@gradient`, or `detach` what it writes"};
  return {};
}

Vars parallelRule(Sweep &sweep, tile::ParallelOp op) {
  sweep.rounds.emplace(sweep.builder, sweep.memory, op);
  sweep.goBack(llvm::to_vector(llvm::make_pointer_range(*op.getBody())));
  sweep.rounds->finish();
  sweep.rounds.reset();
  return {};
}

Vars redirectRule(Sweep &sweep, tile::RedirectOp op) {
  Vars passed =
      llvm::map_to_vector<3>(op.getResults(), [&](Value y) { return sweep.gradientOf(y); });
  if (op.getRule()) {
    for (Var &g : passed)
      g = g ? g.wide() : g;
    SmallVector<Value> given = sweep.emitRule(sweep.builder, op, valuesOf(passed));
    passed.clear();
    for (auto [g, argument] : llvm::zip_equal(given, op.getArguments()))
      passed.push_back(g ? sweep(g).sumTo(sweep(argument).shape()) : Var());
  }
  passed.insert(passed.begin(), op.getValues().size(), Var());
  return passed;
}

Table::Table() {
  binary<arith::AddFOp>([](Var g, Var, Var, Var) -> Vars { return {g, g}; });
  binary<arith::SubFOp>([](Var g, Var, Var, Var) -> Vars { return {g, -g}; });
  binary<arith::MulFOp>([](Var g, Var, Var a, Var b) -> Vars { return {g * b, g * a}; });
  binary<math::FmaOp>([](Var g, Var, Var a, Var b) -> Vars { return {g * b, g * a, g}; });
  binary<arith::RemFOp>([](Var g, Var y, Var a, Var b) -> Vars {
    return {g, -g * ((a - y) / b).map<math::RoundEvenOp>()};
  });
  binary<arith::MaximumFOp>(extremeRule<OLT>);
  binary<arith::MinimumFOp>(extremeRule<OGT>);
  binary<math::PowFOp>(powerRule);
  binary<math::Atan2Op>(angleRule);
  general(divideRule);
  general(selectRule);

  unary<arith::ExtFOp>([](Var g, Var, Var) { return g; });
  unary<arith::TruncFOp>([](Var g, Var, Var) { return g; });
  unary<arith::NegFOp>([](Var g, Var, Var) { return -g; });
  unary<math::AbsFOp>([](Var g, Var, Var a) {
    return where(compare(OGT, a, 0), g, -g).onlyWhere(compare(ONE, a, 0));
  });
  unary<math::ExpOp>([](Var g, Var y, Var) { return g * y; });
  unary<math::Exp2Op>([](Var g, Var y, Var) { return g * y * ln2; });
  unary<math::ExpM1Op>([](Var g, Var, Var a) { return g * a.map<math::ExpOp>(); });
  unary<math::LogOp>([](Var g, Var, Var a) { return g / a; });
  unary<math::Log2Op>([](Var g, Var, Var a) { return g / (a * ln2); });
  unary<math::Log10Op>([](Var g, Var, Var a) { return g / (a * ln10); });
  unary<math::Log1pOp>([](Var g, Var, Var a) { return g / (a + 1); });
  unary<math::SqrtOp>([](Var g, Var y, Var) { return g / (y * 2); });
  unary<math::RsqrtOp>([](Var g, Var y, Var) { return g * -0.5 * y * y * y; });
  unary<math::SinOp>([](Var g, Var, Var a) { return g * a.map<math::CosOp>(); });
  unary<math::CosOp>([](Var g, Var, Var a) { return -g * a.map<math::SinOp>(); });
  unary<math::TanOp>([](Var g, Var y, Var) { return g * (y * y + 1); });
  unary<math::AtanOp>([](Var g, Var, Var a) { return g / (a * a + 1); });
  unary<math::TanhOp>([](Var g, Var y, Var) { return g * (y.constant(1) - y * y); });
  unary<math::ErfOp>(
      [](Var g, Var, Var a) { return g * (2 * inv_sqrtpi) * (-a * a).map<math::ExpOp>(); });

  rules[tile::SplatOp::getOperationName()] = sumBackRule;
  rules[tile::BroadcastOp::getOperationName()] = sumBackRule;
  general(reshapeRule);
  general(permuteRule);
  general(gatherRule);
  general(scatterRule);
  general(dotRule);
  general(reduceRule);
  general(scanRule);
  general(loadRule);
  general(storeRule);
  general(atomicRule);
  general(launchRule);
  general(parallelRule);
  general(redirectRule);

  nothing<math::FloorOp, math::CeilOp, math::RoundEvenOp, math::TruncOp, arith::BitcastOp>();
  // These give no float, or take none.
  nothing<tile::IotaOp, tile::ViewOp, tile::PrintOp, tile::AssertOp, tile::YieldOp,
          tile::RaggedOp>();
  // A sweep meets none of these: they are around it, in kernels, or replaced before it starts.
  nothing<tile::FuncOp, tile::KernelOp, tile::ProgramIdOp, tile::NumProgramsOp, tile::BlockIdOp,
          tile::NumBlocksOp, tile::BelowOp, tile::ScaledExpOp, tile::RescaleOp, tile::GradOp>();
}

} // namespace

const Rule *ruleFor(StringRef name) {
  static const Table table;
  auto found = table.rules.find(name);
  return found == table.rules.end() ? nullptr : &found->second;
}

bool hasRule(StringRef name) { return ruleFor(name) != nullptr; }

} // namespace tilec::gradient
