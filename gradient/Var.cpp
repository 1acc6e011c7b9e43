//===- Var.cpp - Arithmetic that emits ops, so that a rule is a formula ---===//
#include "gradient/Var.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

template <typename Op>
Var arithmetic(Var a, const Operand &b) {
  Var first = a.wide();
  return a.make<Op>(first.ir, b.beside(a).ir);
}

} // namespace

bool isView(Operation *op) { return isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op); }

std::optional<double> constantOf(Value value) {
  if (auto splat = value.getDefiningOp<tile::SplatOp>())
    value = splat.getSource();
  FloatAttr number;
  return matchPattern(value, m_Constant(&number)) ? std::optional(number.getValueAsDouble())
                                                  : std::nullopt;
}

Type widened(Type element) {
  return element.isF64() ? element : Float32Type::get(element.getContext());
}

Var Var::constant(double value) const {
  return filled(builder->getFloatAttr(widened(element()), value));
}

Var Var::filled(TypedAttr value) const { return make<arith::ConstantOp>(value).broadcast(shape()); }

Var Var::coordinates(int axis) const {
  return make<tile::IotaOp>(tile::typeOf(shape(), builder->getI64Type()), axis);
}

Vars Var::coordinates() const {
  return llvm::map_to_vector<3>(llvm::seq<int>(shape().size()),
                                [&](int axis) { return coordinates(axis); });
}

Var Var::to(Type type) const {
  if (element() == type)
    return *this;
  if (auto inner = ir.getDefiningOp<arith::ExtFOp>();
      inner && getElementTypeOrSelf(inner.getIn()) == type)
    return with(inner.getIn());
  // The other floats convert only to and from `f32`.
  if (!element().isF32() && !type.isF32())
    return to(builder->getF32Type()).to(type);
  Type result = tile::typeOf(shape(), type);
  return type.getIntOrFloatBitWidth() > element().getIntOrFloatBitWidth()
             ? make<arith::ExtFOp>(result, ir)
             : make<arith::TruncFOp>(result, ir);
}

Var Var::reshape(ArrayRef<int64_t> to) const {
  if (shape() == to || shape().empty())
    return broadcast(to);
  return to.empty() ? sumTo(to) : make<tile::ReshapeOp>(tile::typeOf(to, element()), ir);
}

Var Var::broadcast(ArrayRef<int64_t> to) const {
  if (shape() == to)
    return *this;
  Type type = tile::typeOf(to, element());
  return shape().empty() ? make<tile::SplatOp>(type, ir) : make<tile::BroadcastOp>(type, ir);
}

Var Var::permute(ArrayRef<int32_t> order) const {
  Shape to = llvm::map_to_vector<4>(order, [&](int32_t axis) { return shape()[axis]; });
  return make<tile::PermuteOp>(tile::typeOf(to, element()), ir, order);
}

Var Var::transpose() const {
  auto order = llvm::to_vector(llvm::seq<int32_t>(shape().size()));
  std::swap(order.back(), order.end()[-2]);
  return permute(order);
}

Var Var::shift(int axis, int64_t by) const {
  Vars indices = coordinates();
  indices[axis] = make<arith::AddIOp>(indices[axis].ir, filled(builder->getI64IntegerAttr(by)).ir);
  return gather(indices, shape());
}

bool Var::isNamedBy(ArrayRef<Var> indices) const {
  return llvm::equal(indices, llvm::seq<size_t>(shape().size()), [&](Var index, size_t axis) {
    auto iota = index.ir.getDefiningOp<tile::IotaOp>();
    return iota && iota.getAxis() == axis && index.shape() == shape();
  });
}

Var Var::gather(ArrayRef<Var> indices, ArrayRef<int64_t> to) const {
  if (isNamedBy(indices))
    return broadcast(to);
  return make<tile::GatherOp>(tile::typeOf(to, element()), ir, valuesOf(indices));
}

Var Var::scatter(ArrayRef<Var> indices, ArrayRef<int64_t> to) const {
  if (to.empty() || (shape() == to && isNamedBy(indices)))
    return sumTo(to);
  // With no scale between them, this sum and a product's are one.
  auto [terms, factor] = wide().unscaled();
  return make<tile::ScatterOp>(tile::typeOf(to, terms.element()), terms.ir, valuesOf(indices))
      .scaled(factor);
}

Var Var::sum(int axis) const {
  Shape kept(shape()), dropped = kept;
  kept[axis] = 1;
  dropped.erase(dropped.begin() + axis);
  Var terms = wide();
  return make<tile::ReduceOp>(tile::typeOf(dropped, terms.element()), arith::AtomicRMWKind::addf,
                              terms.ir, axis)
      .reshape(kept);
}

Var Var::sumTo(ArrayRef<int64_t> to) const {
  Var total = *this;
  for (int axis : llvm::reverse(llvm::seq<int>(shape().size()))) {
    int64_t own = axis + std::ssize(to) - std::ssize(shape());
    if (own >= 0) {
      total = to[own] == 1 && shape()[axis] != 1 ? total.sum(axis) : total;
      continue;
    }
    Shape rest(total.shape());
    rest.erase(rest.begin() + axis);
    total = total.wide();
    total = make<tile::ReduceOp>(tile::typeOf(rest, total.element()), arith::AtomicRMWKind::addf,
                                 total.ir, axis);
  }
  return total.broadcast(to);
}

Var Var::onlyWhere(Var mask) const {
  if (!ir || !mask)
    return *this;
  auto [value, own] = unmasked();
  Var both = own & mask.broadcast(shape());
  return make<arith::SelectOp>(both.ir, value.ir, filled(builder->getZeroAttr(element())).ir);
}

std::pair<Var, Var> Var::unmasked() const {
  auto select = ir.getDefiningOp<arith::SelectOp>();
  if (select && constantOf(select.getFalseValue()) == 0.0)
    return {with(select.getTrueValue()), with(select.getCondition())};
  if (select && constantOf(select.getTrueValue()) == 0.0)
    return {with(select.getFalseValue()), ~with(select.getCondition())};
  return {*this, {}};
}

std::pair<Var, double> Var::unscaled() const {
  Operation *op = ir.getDefiningOp();
  if (isa_and_present<arith::MulFOp, arith::DivFOp>(op)) {
    double number = constantOf(op->getOperand(1)).value_or(0);
    double factor = isa<arith::MulFOp>(op) ? number : 1 / number;
    // What is left must be no nearer to overflowing or to vanishing, to speak of.
    constexpr double mostScale = 1024;
    if (1 / mostScale <= std::abs(factor) && std::abs(factor) <= mostScale)
      return {with(op->getOperand(0)), factor};
  } else if (isa_and_present<tile::PermuteOp, tile::ReshapeOp>(op)) {
    if (auto [inner, factor] = with(op->getOperand(0)).unscaled(); factor != 1) {
      Operation *copy = builder->clone(*op);
      copy->setOperand(0, inner.ir);
      return {with(copy->getResult(0)), factor};
    }
  } else if (auto [value, mask] = unmasked(); mask) {
    if (auto [inner, factor] = value.unscaled(); factor != 1)
      return {inner.onlyWhere(mask), factor};
  }
  return {*this, 1};
}

Var Var::scaled(double factor) const { return factor == 1 ? *this : *this * factor; }

Var operator+(Var a, Operand b) { return arithmetic<arith::AddFOp>(a, b); }
Var operator-(Var a, Operand b) { return arithmetic<arith::SubFOp>(a, b); }
Var operator*(Var a, Operand b) { return arithmetic<arith::MulFOp>(a, b); }
Var operator/(Var a, Operand b) { return arithmetic<arith::DivFOp>(a, b); }
Var operator-(Var a) { return a.map<arith::NegFOp>(); }

Var accumulate(Var a, Var b) {
  if (!a || !b)
    return a ? a : b;
  auto [first, mask] = a.unmasked();
  auto [second, other] = b.unmasked();
  return mask.ir == other.ir ? (first + second).onlyWhere(mask) : a + b;
}

Var compare(arith::CmpFPredicate predicate, Var a, Operand b) {
  Var first = a.wide();
  return a.make<arith::CmpFOp>(predicate, first.ir, b.beside(a).ir);
}

Var where(Var mask, Var a, Operand b) {
  Var first = a.wide();
  return a.make<arith::SelectOp>(mask.ir, first.ir, b.beside(a).ir);
}

Var operator&(Var a, Var b) {
  if (!a || !b || a.ir == b.ir)
    return a ? a : b;
  return a.make<arith::AndIOp>(a.ir, b.ir);
}

/// A comparison of indices stays one, so that it can still bound a loop.
Var operator~(Var mask) {
  Operation *op = mask.ir.getDefiningOp();
  if (auto test = dyn_cast_if_present<arith::CmpIOp>(op))
    return mask.make<arith::CmpIOp>(arith::invertPredicate(test.getPredicate()), test.getLhs(),
                                    test.getRhs());
  if (isa_and_present<tile::BroadcastOp, tile::ReshapeOp>(op)) {
    Var inner = ~mask.with(op->getOperand(0));
    return isa<tile::ReshapeOp>(op) ? inner.reshape(mask.shape()) : inner.broadcast(mask.shape());
  }
  return mask.make<arith::XOrIOp>(mask.ir, mask.filled(mask.builder->getBoolAttr(true)).ir);
}

Vars scan(ArrayRef<Var> sources, int axis, bool reverse, Combine combine) {
  ImplicitLocOpBuilder &builder = *sources[0].builder;
  SmallVector<Value> values = valuesOf(sources);
  auto op = tile::ScanOp::create(builder, TypeRange(ValueRange(values)), values, axis, reverse);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&op.getCombine());
  std::array<Vars, 2> sides;
  for (Vars &side : sides)
    for (Var source : sources)
      side.emplace_back(builder, body->addArgument(source.element(), builder.getLoc()));
  tile::YieldOp::create(builder, valuesOf(combine(sides[0], sides[1])));
  return varsOf(builder, op.getResults());
}

SmallVector<Value> valuesOf(ArrayRef<Var> vars) {
  return llvm::map_to_vector(vars, [](Var var) { return var.ir; });
}

Vars varsOf(ImplicitLocOpBuilder &builder, ValueRange values) {
  return llvm::map_to_vector<3>(values, [&](Value value) { return Var(builder, value); });
}

} // namespace tilec::gradient
