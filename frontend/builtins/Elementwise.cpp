//===- Elementwise.cpp - Built-ins that act on each element ---------------===//
#include "frontend/builtins/Builtin.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace tilec::frontend {
namespace {

namespace math = mlir::math;

template <Op op>
Value unaryOperator(Emitter &emitter, Arguments arguments) {
  return unary(emitter, op, arguments[0]);
}

template <Op op>
Value binaryOperator(Emitter &emitter, Arguments arguments) {
  return binary(emitter, op, arguments[0], arguments[1]);
}

/// `MathOp`, or `onHost` where the operand is known when compiling.
template <typename MathOp, double (*onHost)(double)>
Value mathFunction(Emitter &emitter, Arguments arguments) {
  DType type = commonType(emitter, arguments, Promotion::Real);
  if (const auto *number = arguments[0].as<Number>())
    return Number{onHost(number->real())};
  Tile operand = cast(emitter, arguments[0], type);
  if (std::optional<Number> known = Value(operand).constant())
    return cast(emitter, Number{onHost(known->real())}, type);
  return Tile{type, emitter.map<MathOp>(operand.ir)};
}

Value binaryLogarithm(Emitter &emitter, Arguments arguments) {
  Value estimate = mathFunction<math::Log2Op, ::log2>(emitter, arguments);
  if (estimate.constant() || estimate.type() != DType::F64)
    return estimate;
  Value exact =
      emitter.invokePrelude("_refine_log2", {cast(emitter, arguments[0], DType::F64), estimate});
  return Tile{DType::F64, emitter.redirect(exact.as<Tile>()->ir, estimate.as<Tile>()->ir)};
}

double reciprocalRoot(double x) { return 1 / std::sqrt(x); }

Value angle(Emitter &emitter, Arguments arguments) {
  DType type = commonType(emitter, arguments, Promotion::Real);
  const auto *y = arguments[0].as<Number>(), *x = arguments[1].as<Number>();
  if (y && x)
    return Number{std::atan2(y->real(), x->real())};
  mlir::Value rise = promote(emitter, arguments[0], type).ir;
  return Tile{type, emitter.map<math::Atan2Op>(rise, promote(emitter, arguments[1], type).ir)};
}

Value fusedMultiplyAdd(Emitter &emitter, Arguments arguments) {
  DType type = commonType(emitter, arguments, Promotion::Real);
  llvm::SmallVector<mlir::Value> ir;
  for (const Value &argument : arguments)
    ir.push_back(promote(emitter, argument, type).ir);
  return Tile{type, emitter.map<math::FmaOp>(ir[0], ir[1], ir[2])};
}

Value where(Emitter &emitter, Arguments arguments) {
  const Value &a = arguments[1], &b = arguments[2];
  DType type = commonType(emitter, {a, b}, Promotion::Keep);
  if (const auto *known = arguments[0].as<Number>(); known && a.is<Number>() && b.is<Number>()) {
    const Number &chosen = *(known->real() != 0 ? a : b).as<Number>();
    return isFloat(type)     ? Number{chosen.real()}
           : isInteger(type) ? Number{chosen.integer()}
                             : chosen;
  }
  Tile condition = cast(emitter, arguments[0], DType::Bool);
  Tile ifTrue = promote(emitter, a, type), ifFalse = promote(emitter, b, type);
  return Tile{type, emitter.select(condition.ir, ifTrue.ir, ifFalse.ir),
              Symbol::apply(Op::Select, type,
                            {emitter.symbolOf(condition), emitter.symbolOf(ifTrue),
                             emitter.symbolOf(ifFalse)})};
}

Value bitcast(Emitter &emitter, Arguments arguments) {
  DType to = asType(emitter, arguments[1]);
  const Value &from = asNumeric(emitter, arguments[0]);
  // A literal is as wide as it needs to be: `bitcast(0x7f800000, f32)`.
  if (const auto *number = from.as<Number>();
      number && isInteger(from.type()) && to != DType::Bool) {
    auto first = number->integer() < 0 ? DType::I8 : DType::U8;
    auto type = DType(int(first) + llvm::Log2_32(bytesOf(to)));
    return bitcast(emitter, {promote(emitter, from, type), to});
  }
  Tile tile = asTile(emitter, from);
  if (bitsOf(tile.type) != bitsOf(to))
    emitter.fail(Mistake::Type, "`bitcast` needs types of one width, not " + quote(tile.type) +
                                    " and " + quote(to));
  bool sameIr = emitter.irType(tile.type) == emitter.irType(to);
  return Tile{to, sameIr ? tile.ir : emitter.convert<arith::BitcastOp>(tile.ir, to)};
}

/// Counts within the operand's own width, and widens the count as arithmetic would.
template <typename CountOp>
Value countBits(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  if (!isInteger(tile.type))
    emitter.fail(Mistake::Type, "only an integer has bits to count, not " + describe(tile));
  return cast(emitter, Tile{tile.type, emitter.map<CountOp>(tile.ir)}, widened(tile.type));
}

constexpr Builtin table[] = {
    {"where", "condition, a, b", where},
    {"minimum", "a, b", binaryOperator<Op::Min>},
    {"maximum", "a, b", binaryOperator<Op::Max>},
    {"cdiv", "a, b", binaryOperator<Op::CeilDiv>},
    {"pow", "a, b", binaryOperator<Op::Power>},
    {"abs", "x", unaryOperator<Op::Abs>},
    {"next_pow2", "x", unaryOperator<Op::NextPow2>},
    {"floor", "x", mathFunction<math::FloorOp, ::floor>},
    {"ceil", "x", mathFunction<math::CeilOp, ::ceil>},
    {"round", "x", mathFunction<math::RoundEvenOp, ::nearbyint>},
    {"trunc", "x", mathFunction<math::TruncOp, ::trunc>},
    {"exp", "x", mathFunction<math::ExpOp, ::exp>},
    {"exp2", "x", mathFunction<math::Exp2Op, ::exp2>},
    {"expm1", "x", mathFunction<math::ExpM1Op, ::expm1>},
    {"log", "x", mathFunction<math::LogOp, ::log>},
    {"log2", "x", binaryLogarithm},
    {"log10", "x", mathFunction<math::Log10Op, ::log10>},
    {"log1p", "x", mathFunction<math::Log1pOp, ::log1p>},
    {"sqrt", "x", mathFunction<math::SqrtOp, ::sqrt>},
    {"rsqrt", "x", mathFunction<math::RsqrtOp, reciprocalRoot>},
    {"sin", "x", mathFunction<math::SinOp, ::sin>},
    {"cos", "x", mathFunction<math::CosOp, ::cos>},
    {"tan", "x", mathFunction<math::TanOp, ::tan>},
    {"atan", "x", mathFunction<math::AtanOp, ::atan>},
    {"atan2", "y, x", angle},
    {"tanh", "x", mathFunction<math::TanhOp, ::tanh>},
    {"erf", "x", mathFunction<math::ErfOp, ::erf>},
    {"fma", "a, b, c", fusedMultiplyAdd},
    {"bitcast", "x, T", bitcast},
    {"popcount", "x", countBits<math::CtPopOp>},
    {"clz", "x", countBits<math::CountLeadingZerosOp>},
};

} // namespace

llvm::ArrayRef<Builtin> elementwiseBuiltins() { return table; }

} // namespace tilec::frontend
