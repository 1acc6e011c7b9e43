//===- Casts.cpp - Converts between element types -------------------------===//
#include "frontend/check/Types.h"

#include "manifest/Element.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tilec::frontend {
namespace {

using enum arith::CmpFPredicate;

/// From `f64` to `f32`, making an inexact result odd, so that rounding it again is as rounding
/// once.
mlir::Value roundToOdd(Emitter &emitter, mlir::Value value) {
  mlir::Value near = emitter.convert<arith::TruncFOp>(value, DType::F32);
  mlir::Value back = emitter.convert<arith::ExtFOp>(near, DType::F64);
  mlir::Value bits = emitter.convert<arith::BitcastOp>(near, DType::I32);
  mlir::Value one = emitter.constant(DType::I32, 1);
  mlir::Value beyond = emitter.compare(OGT, emitter.map<mlir::math::AbsFOp>(back),
                                       emitter.map<mlir::math::AbsFOp>(value));
  bits = emitter.select(beyond, emitter.map<arith::SubIOp>(bits, one), bits);
  mlir::Value odd =
      emitter.convert<arith::BitcastOp>(emitter.map<arith::OrIOp>(bits, one), DType::F32);
  return emitter.redirect(emitter.select(emitter.compare(ONE, back, value), odd, near), near);
}

mlir::Value floatToFloat(Emitter &emitter, mlir::Value value, DType from, DType to) {
  if (from == to)
    return value;
  // The 8-bit floats convert only to and from `f32`.
  if (from == DType::F64 && isFloat8(to))
    return emitter.convert<arith::TruncFOp>(roundToOdd(emitter, value), to);
  if ((isFloat8(from) || isFloat8(to)) && from != DType::F32 && to != DType::F32)
    return floatToFloat(emitter, floatToFloat(emitter, value, from, DType::F32), DType::F32, to);
  if (bitsOf(from) > bitsOf(to))
    return emitter.convert<arith::TruncFOp>(value, to);
  if (bitsOf(from) < bitsOf(to))
    return emitter.convert<arith::ExtFOp>(value, to);
  return emitter.convert<arith::TruncFOp>(emitter.convert<arith::ExtFOp>(value, DType::F32), to);
}

/// `fptosi` is undefined outside its result's range, so such values never reach it.
mlir::Value floatToInteger(Emitter &emitter, mlir::Value value, DType from, DType to) {
  Wide end = Wide{1} << (bitsOf(to) - isSigned(to)), least = isSigned(to) ? -end : 0;
  mlir::Value low = emitter.constant(from, Number{least}),
              high = emitter.constant(from, Number{end});
  mlir::Value above = emitter.compare(OGT, value, low), below = emitter.compare(OLT, value, high);
  mlir::Value safe =
      emitter.select(emitter.map<arith::AndIOp>(above, below), value, emitter.constant(from, 0));
  mlir::Value result = isSigned(to) ? emitter.convert<arith::FPToSIOp>(safe, to)
                                    : emitter.convert<arith::FPToUIOp>(safe, to);
  if (isSigned(to)) {
    mlir::Value small = emitter.compare(OLE, value, low);
    result = emitter.select(small, emitter.constant(to, Number{least}), result);
  }
  mlir::Value large = emitter.compare(OGE, value, high);
  return emitter.select(large, emitter.constant(to, Number{end - 1}), result);
}

mlir::Value integerToFloat(Emitter &emitter, mlir::Value value, DType from, DType to) {
  // Rounding to `f32` first could break a tie of `bf16` the wrong way.
  DType through = to == DType::BF16 && bitsOf(from) >= 32 ? DType::F64 : widened(to);
  value = isSigned(from) ? emitter.convert<arith::SIToFPOp>(value, through)
                         : emitter.convert<arith::UIToFPOp>(value, through);
  return floatToFloat(emitter, value, through, to);
}

mlir::Value convert(Emitter &emitter, mlir::Value value, DType from, DType to) {
  if (isFloat(from) && isFloat(to))
    return floatToFloat(emitter, value, from, to);
  if (isFloat(from)) {
    value = floatToFloat(emitter, value, from, widened(from));
    return to == DType::Bool ? emitter.compare(UNE, value, emitter.constant(widened(from), 0))
                             : floatToInteger(emitter, value, widened(from), to);
  }
  if (isFloat(to))
    return integerToFloat(emitter, value, from, to);
  if (to == DType::Bool)
    return emitter.compare(arith::CmpIPredicate::ne, value, emitter.constant(from, 0));
  if (bitsOf(from) == bitsOf(to))
    return value;
  if (bitsOf(from) > bitsOf(to))
    return emitter.convert<arith::TruncIOp>(value, to);
  return isSigned(from) ? emitter.convert<arith::ExtSIOp>(value, to)
                        : emitter.convert<arith::ExtUIOp>(value, to);
}

} // namespace

Tile cast(Emitter &emitter, const Value &value, DType to) {
  if (const auto *tile = value.as<Tile>(); tile && (tile->weak || tile->type == to)) {
    Tile plain = to == DType::F64 || isInteger(to) ? emitter.weak.strengthen(*tile) : *tile;
    plain.weak.reset();
    plain.isProduct = false;
    return plain.type == to ? plain : cast(emitter, plain, to);
  }
  if (std::optional<Number> known = asNumeric(emitter, value).constant()) {
    if (to == DType::Bool)
      known = Number{known->real() != 0};
    else if (known->isFloat() && isInteger(to))
      known = Number::of(std::get<int64_t>(manifest::cast(to, known->real())));
    else if (isFloat8(to))
      known = Number{manifest::toDouble(manifest::cast(to, known->real()))};
    return {to, emitter.constant(to, *known)};
  }
  const Tile &tile = *value.as<Tile>();
  Symbol symbol = tile.type == DType::U64 ? Symbol() : emitter.symbolOf(tile);
  return {to, convert(emitter, tile.ir, tile.type, to), Symbol::apply(Op::Cast, to, symbol)};
}

Tile restore(Emitter &emitter, const Tile &tile, DType to) {
  if (to != DType::F8E5M2)
    return cast(emitter, tile, to);
  // An `f8e5m2` is the high byte of an `f16`.
  mlir::Value bits =
      emitter.convert<arith::BitcastOp>(cast(emitter, tile, DType::F16).ir, DType::I16);
  bits = emitter.map<arith::ShRUIOp>(bits, emitter.constant(DType::I16, 8));
  bits = emitter.convert<arith::TruncIOp>(bits, DType::I8);
  return {to, emitter.redirect(emitter.convert<arith::BitcastOp>(bits, to), tile.ir)};
}

} // namespace tilec::frontend
