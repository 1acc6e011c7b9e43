//===- Elementwise.cpp - Interprets `arith` and `math` --------------------===//
//
// Floats are computed in `double` and then rounded, which for the basic
// operations of every narrower type gives the correctly rounded result.
//
//===----------------------------------------------------------------------===//
#include "interpreter/Machine.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

using Bits = uint64_t;

class Elementwise {
public:
  Elementwise(Machine &machine, Operation *op)
      : machine(machine), op(op), in(op->getOperand(0).getType()), out(op->getResult(0).getType()) {
  }

  Step compile() {
    integers();
    divisions();
    floats();
    conversions();
    return step;
  }

private:
  /// If the op is an `Op`, each result is `function` of up to three operands' cells.
  template <typename Op, typename Function>
  void onCells(Function function) {
    if (!isa<Op>(op))
      return;
    auto operand = [&](unsigned i) {
      return machine.cells(op->getOperand(std::min(i, op->getNumOperands() - 1)));
    };
    step = [function, a = operand(0), b = operand(1), c = operand(2),
            result = machine.cells(op->getResult(0))] {
      // Only `arith.select` may have a first operand that is a scalar beside tiles.
      size_t first = !std::is_same_v<Op, arith::SelectOp> || a.size() == result.size();
      for (size_t i = 0, size = result.size(); i < size; ++i)
        result[i] = function(a[i * first], b[i], c[i]);
    };
  }

  template <typename Op, typename Function>
  void onIntegers(Function function) {
    onCells<Op>([function, out = out](Cell a, Cell b, Cell) { return out.wrap(function(a, b)); });
  }

  template <typename Op, typename Function>
  void onFloats(Function function) {
    auto between = [&](auto from, auto to) {
      onCells<Op>([=](Cell a, Cell b, Cell) {
        return to.encode(function(from.decode(a), from.decode(b)));
      });
    };
    if (in.isSingle() && out.isSingle())
      between(SingleFormat(), SingleFormat());
    else
      between(in, out);
  }

  template <typename Op, double (*function)(double)>
  void onFloat() {
    onFloats<Op>([](double a, double) { return function(a); });
  }

  void integers() {
    onIntegers<arith::AddIOp>(std::plus<Bits>());
    onIntegers<arith::SubIOp>(std::minus<Bits>());
    onIntegers<arith::MulIOp>(std::multiplies<Bits>());
    onIntegers<arith::AndIOp>(std::bit_and());
    onIntegers<arith::OrIOp>(std::bit_or());
    onIntegers<arith::XOrIOp>(std::bit_xor());
    onIntegers<arith::MinSIOp>([](Cell a, Cell b) { return std::min(a, b); });
    onIntegers<arith::MaxSIOp>([](Cell a, Cell b) { return std::max(a, b); });
    onIntegers<arith::MinUIOp>([](Bits a, Bits b) { return std::min(a, b); });
    onIntegers<arith::MaxUIOp>([](Bits a, Bits b) { return std::max(a, b); });
    onIntegers<math::CtPopOp>([in = in](Cell a, Cell) { return std::popcount(in.zeroExtend(a)); });
    onIntegers<math::CountLeadingZerosOp>(
        [in = in](Cell a, Cell) { return in.bits - std::bit_width(in.zeroExtend(a)); });

    auto amount = [op = op, in = in](Bits b) {
      if (b >= in.bits)
        reject(op, "shifts by its width or more");
      return b;
    };
    onIntegers<arith::ShLIOp>([=](Bits a, Bits b) { return a << amount(b); });
    onIntegers<arith::ShRSIOp>([=](Cell a, Bits b) { return a >> amount(b); });
    onIntegers<arith::ShRUIOp>(
        [=, in = in](Cell a, Bits b) { return in.zeroExtend(a) >> amount(b); });

    onCells<arith::SelectOp>([](Cell condition, Cell a, Cell b) { return condition ? a : b; });
    if (auto compare = dyn_cast<arith::CmpIOp>(op))
      onIntegers<arith::CmpIOp>([predicate = compare.getPredicate()](Cell a, Cell b) {
        using enum arith::CmpIPredicate;
        bool less = predicate >= ult ? Bits(a) < Bits(b) : a < b;
        return a == b ? llvm::is_contained({eq, sle, sge, ule, uge}, predicate)
               : less ? llvm::is_contained({ne, slt, sle, ult, ule}, predicate)
                      : llvm::is_contained({ne, sgt, sge, ugt, uge}, predicate);
      });
  }

  template <typename Op, bool isSigned, typename Function>
  void onDivision(Function function) {
    onIntegers<Op>([function, op = op, in = in](Cell a, Cell b) {
      if (b == 0 || (isSigned && b == -1 && a == in.wrap(Bits{1} << (in.bits - 1))))
        reject(op, "divides by zero, or overflows");
      if constexpr (isSigned)
        return function(a, b);
      else
        return function(in.zeroExtend(a), in.zeroExtend(b));
    });
  }

  void divisions() {
    onDivision<arith::DivSIOp, true>(std::divides());
    onDivision<arith::RemSIOp, true>(std::modulus());
    onDivision<arith::DivUIOp, false>(std::divides());
    onDivision<arith::RemUIOp, false>(std::modulus());
    onDivision<arith::FloorDivSIOp, true>(
        [](Cell a, Cell b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); });
    onDivision<arith::CeilDivSIOp, true>(
        [](Cell a, Cell b) { return a / b + (a % b != 0 && (a < 0) == (b < 0)); });
    onDivision<arith::CeilDivUIOp, false>([](Bits a, Bits b) { return a / b + (a % b != 0); });
  }

  void floats() {
    onFloats<arith::AddFOp>(std::plus());
    onFloats<arith::SubFOp>(std::minus());
    onFloats<arith::MulFOp>(std::multiplies());
    onFloats<arith::DivFOp>(std::divides());
    onFloats<arith::RemFOp>(::fmod);
    onFloats<arith::MaximumFOp>([](double a, double b) { return maximum(a, b); });
    onFloats<arith::MinimumFOp>([](double a, double b) { return minimum(a, b); });
    onFloats<math::PowFOp>(::pow);
    onFloats<math::RsqrtOp>([](double a, double) { return 1 / std::sqrt(a); });
    onFloat<math::FloorOp, ::floor>();
    onFloat<math::CeilOp, ::ceil>();
    onFloat<math::RoundEvenOp, ::nearbyint>();
    onFloat<math::TruncOp, ::trunc>();
    onFloat<math::ExpOp, ::exp>();
    onFloat<math::Exp2Op, ::exp2>();
    onFloat<math::ExpM1Op, ::expm1>();
    onFloat<math::LogOp, ::log>();
    onFloat<math::Log2Op, ::log2>();
    onFloat<math::Log10Op, ::log10>();
    onFloat<math::Log1pOp, ::log1p>();
    onFloat<math::SqrtOp, ::sqrt>();
    onFloat<math::SinOp, ::sin>();
    onFloat<math::CosOp, ::cos>();
    onFloat<math::TanOp, ::tan>();
    onFloat<math::AtanOp, ::atan>();
    onFloats<math::Atan2Op>(::atan2);
    onFloat<math::TanhOp, ::tanh>();
    onFloat<math::ErfOp, ::erf>();

    Bits sign = Bits{1} << (in.bits - 1);
    onIntegers<arith::NegFOp>([=](Bits a, Bits) { return a ^ sign; });
    onIntegers<math::AbsFOp>([=](Bits a, Bits) { return a & ~sign; });
    onCells<math::FmaOp>([in = in](Cell a, Cell b, Cell c) {
      double x = in.decode(a), y = in.decode(b), z = in.decode(c);
      return in.encode(in.bits == 64 ? std::fma(x, y, z) : std::fma(float(x), float(y), float(z)));
    });
    if (auto compare = dyn_cast<arith::CmpFOp>(op))
      onIntegers<arith::CmpFOp>([in = in, predicate = compare.getPredicate()](Cell a, Cell b) {
        return arith::applyCmpPredicate(predicate, APFloat(in.decode(a)), APFloat(in.decode(b)));
      });
  }

  template <typename Op, typename Integer>
  void toInteger() {
    constexpr bool isSigned = std::is_signed_v<Integer>;
    double end = std::ldexp(1.0, int(out.bits) - isSigned);
    onIntegers<Op>([end, op = op, in = in](Cell a, Cell) {
      double whole = std::trunc(in.decode(a));
      if (!(whole >= (isSigned ? -end : 0) && whole < end))
        reject(op, "converts a value that does not fit");
      return Integer(whole);
    });
  }

  void conversions() {
    auto same = [](auto a, auto) { return a; };
    onIntegers<arith::ExtSIOp>(same);
    onIntegers<arith::TruncIOp>(same);
    onIntegers<arith::BitcastOp>(same);
    onIntegers<arith::ExtUIOp>([in = in](Cell a, Cell) { return in.zeroExtend(a); });
    if (getElementTypeOrSelf(op->getOperand(0)).isBF16() && out.isSingle())
      onCells<arith::ExtFOp>([](Cell a, Cell, Cell) { return a << 16; });
    else
      onFloats<arith::ExtFOp>(same);
    onFloats<arith::TruncFOp>(same);
    toInteger<arith::FPToSIOp, Cell>();
    toInteger<arith::FPToUIOp, Bits>();

    // Going through `double` would round a 64-bit integer twice.
    auto toFloat = [out = out](auto a) {
      return out.encode(out.bits == 32 ? float(a) : double(a));
    };
    onCells<arith::SIToFPOp>([=](Cell a, Cell, Cell) { return toFloat(a); });
    onCells<arith::UIToFPOp>(
        [=, in = in](Cell a, Cell, Cell) { return toFloat(in.zeroExtend(a)); });
  }

  Machine &machine;
  Operation *op;
  Format in, out;
  Step step;
};

} // namespace

Step compileElementwise(Machine &machine, Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    Attribute value = constant.getValue();
    if (!isa<IntegerAttr, FloatAttr>(value))
      reject(op, "must be a scalar");
    APInt bits = isa<IntegerAttr>(value) ? cast<IntegerAttr>(value).getValue()
                                         : cast<FloatAttr>(value).getValue().bitcastToAPInt();
    machine.cells(constant)[0] = Format(constant.getType()).wrap(bits.getZExtValue());
    return [] {};
  }
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1)
    return {};
  return Elementwise(machine, op).compile();
}

} // namespace tilec::interpreter
