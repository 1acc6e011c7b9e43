//===- Operators.cpp - Arithmetic on numbers and tiles --------------------===//
#include "frontend/check/Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tilec::frontend {
namespace {

namespace math = mlir::math;
using Ir = mlir::Value;
using IntTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

constexpr std::pair<std::string_view, Op> spellings[] = {
    {"+", Op::Add},         {"-", Op::Subtract},
    {"*", Op::Multiply},    {"/", Op::Divide},
    {"//", Op::FloorDiv},   {"%", Op::Modulo},
    {"**", Op::Power},      {"<<", Op::ShiftLeft},
    {">>", Op::ShiftRight}, {"&", Op::And},
    {"|", Op::Or},          {"^", Op::Xor},
    {"==", Op::Equal},      {"!=", Op::NotEqual},
    {"<", Op::Less},        {"<=", Op::LessEqual},
    {">", Op::Greater},     {">=", Op::GreaterEqual},
    {"~", Op::Invert},      {"next_pow2", Op::NextPow2},
    {"-", Op::Negate},      {"abs", Op::Abs},
    {"not", Op::Not},       {"cdiv", Op::CeilDiv},
    {"min", Op::Min},       {"max", Op::Max},
    {"where", Op::Select}};

void checkOperand(Emitter &emitter, Op op, const Value &operand) {
  bool needsBits = (op >= Op::ShiftLeft && op <= Op::Xor) || op == Op::Invert || op == Op::NextPow2;
  if (isFloat(asNumeric(emitter, operand).type()) && needsBits)
    emitter.fail(Mistake::Type,
                 quote(spellingOf(op)) + " takes integers, not " + describe(operand));
}

Promotion promotionOf(Op op) {
  if (op == Op::Divide || op == Op::Power)
    return Promotion::Real;
  return llvm::is_contained({Op::Min, Op::Max, Op::And, Op::Or, Op::Xor}, op)
             ? Promotion::Keep
             : Promotion::Arithmetic;
}

/// Emits operations on operands of one type.
struct Arithmetic {
  Emitter &emitter;
  DType type;

  Ir constant(int64_t integer) { return emitter.constant(type, integer); }

  template <typename Signed, typename Unsigned>
  Ir bySign(Ir a, Ir b) {
    return isSigned(type) ? emitter.map<Signed>(a, b) : emitter.map<Unsigned>(a, b);
  }

  Ir compare(Op op, Ir a, Ir b) {
    using enum FloatTest;
    using enum IntTest;
    int row = int(op) - int(Op::Equal);
    if (isFloat(type))
      return emitter.compare(std::array{OEQ, UNE, OLT, OLE, OGT, OGE}[row], a, b);
    return emitter.compare(isSigned(type) ? std::array{eq, ne, slt, sle, sgt, sge}[row]
                                          : std::array{eq, ne, ult, ule, ugt, uge}[row],
                           a, b);
  }

  /// Gives `rest`, a remainder with the dividend's sign, the sign of `divisor`.
  Ir followDivisor(Ir rest, Ir divisor) {
    Ir zero = constant(0), negative = compare(Op::Less, divisor, zero);
    Ir under = compare(Op::Less, rest, zero), over = compare(Op::Greater, rest, zero);
    Ir wrong = emitter.select(negative, over, under);
    return emitter.select(wrong, apply(Op::Add, rest, divisor), rest);
  }

  Ir divide(Op op, Ir a, Ir b) {
    return op == Op::CeilDiv ? bySign<arith::CeilDivSIOp, arith::CeilDivUIOp>(a, b)
                             : bySign<arith::FloorDivSIOp, arith::DivUIOp>(a, b);
  }

  /// Selects nothing by element, so that a subscript stays a formula of its coordinates.
  Ir divideForFusion(Op op, Ir a, Ir safe, Ir factor) {
    Ir quotient = divide(op, a, safe);
    if (op == Op::Modulo)
      return apply(Op::Subtract, a, apply(Op::Multiply, quotient, safe));
    std::optional<Number> known = Value(Tile{type, factor}).constant();
    return known && known->integer() == 1 ? quotient : apply(Op::Multiply, quotient, factor);
  }

  Ir divideIntegers(Op op, Ir a, Ir b) {
    // Dividing by 0 or -1 can trap. The quotient that the language wants is the product with them.
    Ir isZero = compare(Op::Equal, b, constant(0));
    Ir negates = isSigned(type) ? compare(Op::Equal, b, constant(-1)) : Ir();
    Ir special = negates ? emitter.map<arith::OrIOp>(isZero, negates) : isZero;
    Ir safe = emitter.select(special, constant(1), b);
    if (emitter.inFunc())
      return divideForFusion(op, a, safe, emitter.select(special, b, constant(1)));
    if (op == Op::Modulo)
      return isSigned(type) ? followDivisor(emitter.map<arith::RemSIOp>(a, safe), safe)
                            : emitter.map<arith::RemUIOp>(a, safe);
    Ir quotient = emitter.select(isZero, constant(0), divide(op, a, safe));
    return negates ? emitter.select(negates, emitter.map<arith::SubIOp>(constant(0), a), quotient)
                   : quotient;
  }

  /// A GPU may divide approximately, so rounding `a / b` could miss an exact multiple. The
  /// remainder is always exact.
  Ir divideFloats(Op op, Ir a, Ir b) {
    Ir rest = emitter.map<arith::RemFOp>(a, b), zero = constant(0);
    Ir whole = emitter.map<math::RoundEvenOp>(apply(Op::Divide, apply(Op::Subtract, a, rest), b));
    Ir fraction = emitter.select(compare(Op::Less, b, zero), apply(Op::Negate, rest, {}), rest);
    Ir moves = compare(op == Op::FloorDiv ? Op::Less : Op::Greater, fraction, zero);
    Ir moved = apply(Op::Add, whole, constant(op == Op::FloorDiv ? -1 : 1));
    Ir rounded = emitter.select(moves, moved, whole), undefined = compare(Op::NotEqual, rest, rest);
    return emitter.select(undefined, apply(Op::Divide, a, b), rounded);
  }

  Ir shift(Op op, Ir a, Ir b) {
    Ir most = constant(bitsOf(type) - 1), safe = emitter.map<arith::MinUIOp>(b, most);
    if (op == Op::ShiftRight && isSigned(type))
      return emitter.map<arith::ShRSIOp>(a, safe);
    Ir shifted = op == Op::ShiftLeft ? emitter.map<arith::ShLIOp>(a, safe)
                                     : emitter.map<arith::ShRUIOp>(a, safe);
    Ir inside = emitter.compare(IntTest::ule, b, most);
    return emitter.select(inside, shifted, constant(0));
  }

  Ir applyToIntegers(Op op, Ir a, Ir b) {
    switch (op) {
    case Op::Negate:
      return emitter.map<arith::SubIOp>(constant(0), a);
    case Op::Abs:
      return isSigned(type) ? apply(Op::Max, a, apply(Op::Negate, a, {})) : a;
    case Op::Invert:
      return apply(Op::Xor, a, constant(-1));
    case Op::NextPow2: {
      Ir one = constant(1), below = apply(Op::Subtract, apply(Op::Max, a, one), one);
      Ir zeros = emitter.map<math::CountLeadingZerosOp>(below);
      return shift(Op::ShiftLeft, one, apply(Op::Subtract, constant(bitsOf(type)), zeros));
    }
    case Op::Add:
      return emitter.map<arith::AddIOp>(a, b);
    case Op::Subtract:
      return emitter.map<arith::SubIOp>(a, b);
    case Op::Multiply:
      return emitter.map<arith::MulIOp>(a, b);
    case Op::Min:
      return bySign<arith::MinSIOp, arith::MinUIOp>(a, b);
    case Op::Max:
      return bySign<arith::MaxSIOp, arith::MaxUIOp>(a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return shift(op, a, b);
    case Op::And:
      return emitter.map<arith::AndIOp>(a, b);
    case Op::Or:
      return emitter.map<arith::OrIOp>(a, b);
    case Op::Xor:
      return emitter.map<arith::XOrIOp>(a, b);
    default:
      return divideIntegers(op, a, b);
    }
  }

  Ir applyToFloats(Op op, Ir a, Ir b) {
    switch (op) {
    case Op::Negate:
      return emitter.map<arith::NegFOp>(a);
    case Op::Abs:
      return emitter.map<math::AbsFOp>(a);
    case Op::Add:
      return emitter.map<arith::AddFOp>(a, b);
    case Op::Subtract:
      return emitter.map<arith::SubFOp>(a, b);
    case Op::Multiply:
      return emitter.map<arith::MulFOp>(a, b);
    case Op::Divide:
      return emitter.map<arith::DivFOp>(a, b);
    case Op::FloorDiv:
    case Op::CeilDiv:
      return divideFloats(op, a, b);
    case Op::Modulo:
      return followDivisor(emitter.map<arith::RemFOp>(a, b), b);
    case Op::Power: {
      std::optional<Number> exponent = Value(Tile{type, b}).constant();
      double count = exponent ? exponent->real() : 0;
      if (count != 2 && count != 3 && count != 4)
        return emitter.map<math::PowFOp>(a, b);
      Ir square = apply(Op::Multiply, a, a);
      return count == 2 ? square : apply(Op::Multiply, square, count == 3 ? a : square);
    }
    case Op::Min:
      return emitter.map<arith::MinimumFOp>(a, b);
    default:
      return emitter.map<arith::MaximumFOp>(a, b);
    }
  }

  Ir apply(Op op, Ir a, Ir b) {
    return isComparison(op) ? compare(op, a, b)
           : isFloat(type)  ? applyToFloats(op, a, b)
                            : applyToIntegers(op, a, b);
  }
};

} // namespace

Op binaryOp(std::string_view spelling) {
  return std::ranges::find(spellings, spelling, [](auto row) { return row.first; })->second;
}

std::string_view spellingOf(Op op) {
  const auto *found = std::ranges::find(spellings, op, [](auto row) { return row.second; });
  return found == std::end(spellings) ? "" : found->first;
}

Value unary(Emitter &emitter, Op op, const Value &operand) {
  checkOperand(emitter, op, operand);
  if (const auto *number = operand.as<Number>())
    return fold(op, *number, *number, emitter.place);
  if (DType type = operand.type(); isFloat8(type))
    return restore(emitter, *unary(emitter, op, cast(emitter, operand, DType::F32)).as<Tile>(),
                   type);
  bool isBool = operand.type() == DType::Bool;
  bool widens = op == Op::NextPow2 || (op == Op::Invert && !isBool) || (op == Op::Negate && isBool);
  Tile tile = cast(emitter, operand, widens ? widened(operand.type()) : operand.type());
  return Tile{
      tile.type, Arithmetic{emitter, tile.type}.apply(op, tile.ir, {}),
      Symbol::apply(op == Op::Invert && isBool ? Op::Not : op, tile.type, emitter.symbolOf(tile))};
}

Value binary(Emitter &emitter, Op op, const Value &a, const Value &b) {
  for (const Value *operand : {&a, &b})
    if (const auto *tensor = operand->as<const Tensor *>(); tensor && op == Op::Add)
      emitter.fail(Mistake::Type, describe(*operand) + " is not a pointer, nor yet a tile; read " +
                                      "it by subscripts, as in " + quote((*tensor)->name + "[i]"));
  checkOperand(emitter, op, a);
  checkOperand(emitter, op, b);
  if (a.is<Number>() && b.is<Number>())
    return fold(op, *a.as<Number>(), *b.as<Number>(), emitter.place);
  DType type = commonType(emitter, {a, b}, promotionOf(op));
  Tile left = promote(emitter, a, type), right = promote(emitter, b, type);
  if (isFloat8(type)) {
    Value wide = binary(emitter, op, cast(emitter, left, DType::F32), right);
    return restore(emitter, *wide.as<Tile>(), type);
  }
  Tile result{isComparison(op) ? DType::Bool : type,
              Arithmetic{emitter, type}.apply(op, left.ir, right.ir)};
  if (type == DType::F64 && result.ir.getDefiningOp<math::PowFOp>() && op == Op::Power)
    result.ir = emitter.redirect(
        asTile(emitter, emitter.invokePrelude("_refine_power", {left, right, result})).ir,
        result.ir);
  if (result.shape().empty() && type != DType::U64)
    result.symbol =
        Symbol::apply(op, result.type, {emitter.symbolOf(left), emitter.symbolOf(right)});
  return result;
}

} // namespace tilec::frontend
