//===- Casts.cpp - Converts between element types -------------------------===//
#include "frontend/check/Types.h"

#include "runtime/manifest/Element.h"

namespace tilec::frontend {
namespace {

using enum arith::CmpFPredicate;

mlir::Value floatToFloat(Emitter &emitter, mlir::Value value, DType from, DType to) {
  if (from == to)
    return value;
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
  if (value.is<Tile>() && value.type() == to)
    return *value.as<Tile>();
  if (std::optional<Number> known = asNumeric(emitter, value).constant()) {
    if (to == DType::Bool)
      known = Number{known->real() != 0};
    else if (known->isFloat() && isInteger(to))
      known = Number::of(std::get<int64_t>(manifest::cast(to, known->real())));
    return {to, emitter.constant(to, *known)};
  }
  const Tile &tile = *value.as<Tile>();
  Symbol symbol = tile.type == DType::U64 ? Symbol() : emitter.symbolOf(tile);
  return {to, convert(emitter, tile.ir, tile.type, to), Symbol::apply(Op::Cast, to, symbol)};
}

} // namespace tilec::frontend
