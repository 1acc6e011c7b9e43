//===- Integers.cpp - Cheaper forms for integers that are known to be small ===//
#include "codegen/lower/Integers.h"

#include "passes/analysis/Scalars.h"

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
    Int result = isa<arith::RemSIOp, arith::RemUIOp>(op) ? dividend % divisor
                 : isa<arith::FloorDivSIOp, arith::DivUIOp>(op)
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

} // namespace

ScalarBuilder cheaperFormOf(Builder &b, Operation *op) {
  if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemSIOp, arith::DivUIOp,
          arith::CeilDivUIOp, arith::RemUIOp>(op))
    return unsignedDivision(b, op);
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  return comparison ? narrowComparison(b, comparison) : nullptr;
}

} // namespace tilec::codegen
