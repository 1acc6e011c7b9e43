//===- Fma.cpp - Lowers products to ordinary arithmetic -------------------===//
//
// A loop over K, in which each thread reads its own rows of the left operand and
// columns of the right one, in vectors along whichever axis is contiguous.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Products.h"
#include "codegen/lower/SharedAccess.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// The terms of each sum that one iteration adds, and the most multiplications in it.
constexpr int64_t longestStep = 8, largestTrip = 1024;

/// One iteration's part of an operand. Each run is read when it is first needed.
class Factors {
public:
  Factors(Thread &thread, TypedValue<sm::BufferType> buffer, const Placement &sums, int contracted,
          Int k, int64_t step, Type wide)
      : b(thread.b), contracted(contracted), wide(wide),
        placement(sums.layout.mapAxes([&](int axis) { return axis == contracted ? -1 : axis; }),
                  sums.shape) {
    placement.shape[contracted] = step;
    sm::appendDigits(placement.layout.registers, contracted, 1, step);
    Ints origin = thread.originIn(placement);
    origin[contracted] = k;
    access.emplace(b, buffer.getType(), thread.integer(buffer), origin);
    runs = access->runsOf(placement);
    values.resize(placement.numRegisters());
  }

  /// Term `k` of the iteration, for the sum at `offset`.
  Value at(sm::Coordinates offset, int64_t k) {
    offset[contracted] = k;
    int64_t wanted = placement.layout.registerAt(offset);
    if (!values[wanted]) {
      const Run &run =
          *llvm::find_if(runs, [&](const Run &each) { return llvm::is_contained(each, wanted); });
      for (auto [index, value] : llvm::zip(run, access->read(placement, run)))
        values[index] = widened(value);
    }
    return values[wanted];
  }

private:
  Value widened(Value value) {
    if (value.getType() == wide)
      return value;
    return isa<FloatType>(wide) ? Value(arith::ExtFOp::create(b, wide, value))
                                : Value(b.wrap(value).to(wide.getIntOrFloatBitWidth()));
  }

  Builder &b;
  int contracted;
  Type wide;
  Placement placement;
  std::optional<SharedAccess> access;
  SmallVector<Run> runs;
  Values values;
};

Value multiplyAdd(Builder &b, Value left, Value right, Value sum) {
  if (isa<FloatType>(sum.getType()))
    return math::FmaOp::create(b, left, right, sum);
  return b.wrap(left) * b.wrap(right) + b.wrap(sum);
}

} // namespace

void lowerFmaProduct(Thread &thread, sm::FmaProductOp op) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(op);
  int rank = placement.shape.size();
  Type wide = op.getType().getElementType();
  int64_t depth = op.getLhs().getType().getShape().back(), step = std::gcd(depth, longestStep);
  while (step > 1 && step * placement.numRegisters() > largestTrip)
    step /= 2;
  int64_t vector = std::gcd(step, sm::vectorBytes / sm::bytesOf(wide));
  auto iteration = [&](Int k, Values sums) {
    Factors lhs(thread, op.getLhs(), placement, rank - 1, k, step, wide);
    Factors rhs(thread, op.getRhs(), placement, rank - 2, k, step, wide);
    // Each sum takes a vector's terms together, so that few rows are live at once.
    for (int64_t first = 0; first < step; first += vector)
      for (auto [index, sum] : llvm::enumerate(sums))
        for (int64_t term = first; term < first + vector; ++term) {
          Value left = lhs.at(placement.offsetOf(index), term);
          sum = multiplyAdd(b, left, rhs.at(placement.offsetOf(index), term), sum);
        }
    return sums;
  };
  thread.set(op, b.loop(b.i32(0), b.i32(depth), b.i32(step), thread.get(op.getAcc()), iteration));
}

} // namespace tilec::codegen
