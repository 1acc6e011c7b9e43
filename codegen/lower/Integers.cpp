//===- Integers.cpp - Cheaper forms for integers that are known to be small ===//
#include "codegen/lower/Integers.h"

#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <bit>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// Signs take a dozen instructions to mend, and 64 bits several times as many as 32.
ScalarBuilder unsignedDivision(Builder &b, Operation *op) {
  ConstantIntRanges both = rangeOf(op->getOperand(0)).rangeUnion(rangeOf(op->getOperand(1)));
  if (both.smin().isNegative())
    return nullptr;
  unsigned width = both.smax().getBitWidth();
  unsigned enough = width > 32 && both.smax().isIntN(32) ? 32 : width;
  return [=, &b](ArrayRef<Value> in) -> Value {
    Int dividend = b.wrap(in[0]).to(enough), divisor = b.wrap(in[1]).to(enough);
    Int result = isa<arith::RemSIOp>(op) ? dividend % divisor
                 : isa<arith::FloorDivSIOp>(op)
                     ? dividend / divisor
                     : b.wrap(arith::CeilDivUIOp::create(b, dividend, divisor));
    return enough < width ? result.zeroExtended(width) : result;
  };
}

/// An index is an `i64`, though it seldom needs to be, and that takes two comparisons.
ScalarBuilder narrowComparison(Builder &b, arith::CmpIOp op) {
  if (!isa<TensorType>(op.getType()) || !getElementTypeOrSelf(op.getLhs()).isInteger(64) ||
      !isWithin(op.getLhs(), INT32_MIN, INT32_MAX) || !isWithin(op.getRhs(), INT32_MIN, INT32_MAX))
    return nullptr;
  return [&b, predicate = op.getPredicate()](ArrayRef<Value> in) -> Value {
    return arith::CmpIOp::create(b, predicate, b.wrap(in[0]).to(32), b.wrap(in[1]).to(32));
  };
}

/// `(word & mask) + offset`, as a packed weight is spelled.
struct Field {
  Value word;
  int64_t mask, offset = 0;
};

/// `value` is one register. Neither the field nor its sum has a sign bit to lose.
std::optional<Field> fieldIn(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op)) {
    std::optional<Field> field = fieldIn(op->getOperand(0));
    return field && (field->offset == 0 || isa<arith::ExtSIOp>(op)) ? field : std::nullopt;
  }
  if (!isa_and_present<arith::AndIOp, arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  int64_t most = op->getResultTypes()[0].getIntOrFloatBitWidth() < 16 ? 63 : 255;
  std::optional<int64_t> constant = getConstantIntValue(op->getOperand(1));
  if (!constant || *constant < -most || *constant > most)
    return std::nullopt;
  if (isa<arith::AndIOp>(op))
    return *constant > 0 ? std::optional(Field{op->getOperand(0), *constant}) : std::nullopt;
  std::optional<Field> field = fieldIn(op->getOperand(0));
  if (!field || field->offset)
    return std::nullopt;
  field->offset = isa<arith::AddIOp>(op) ? *constant : -*constant;
  return field;
}

/// One instruction masks a field and puts it into the low bits of 2^23. A subtraction then takes
/// that away and adds the offset, at twice the rate of a conversion.
Value convertField(Builder &b, const Field &field, Type real) {
  constexpr float carrier = 0x1p23F;
  Values carried =
      b.ptx(Builder::Purity::Pure, "lop3.b32 $0, $1, $2, $3, 0xea;", b.getI32Type(),
            {b.wrap(field.word).to(32), b.i32(field.mask), b.i32(std::bit_cast<int32_t>(carrier))});
  Value exact = arith::SubFOp::create(b, b.bitcast(carried[0], b.getF32Type()),
                                      b.f32(carrier - static_cast<float>(field.offset)));
  return real.isF32() ? exact : arith::TruncFOp::create(b, real, exact);
}

ScalarBuilder fieldConversion(Builder &b, Operation *op) {
  Type real = getElementTypeOrSelf(op->getResult(0));
  return [=, &b](ArrayRef<Value> in) -> Value {
    bool isSigned = isa<arith::SIToFPOp>(op);
    if (std::optional<Field> field = fieldIn(in[0]);
        field && !real.isF64() && (isSigned || field->offset >= 0))
      return convertField(b, *field, real);
    return isSigned ? Value(arith::SIToFPOp::create(b, real, in[0]))
                    : arith::UIToFPOp::create(b, real, in[0]);
  };
}

} // namespace

ScalarBuilder cheaperFormOf(Builder &b, Operation *op) {
  if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemSIOp>(op))
    return unsignedDivision(b, op);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return narrowComparison(b, comparison);
  return isa<arith::SIToFPOp, arith::UIToFPOp>(op) ? fieldConversion(b, op) : nullptr;
}

} // namespace tilec::codegen
