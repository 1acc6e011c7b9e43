//===- Reductions.cpp - Lowers reductions within a warp -------------------===//
//
// First along each thread's registers, then one shuffle for each lane digit that
// goes. Shuffles are butterflies, so all the lanes end with the same bits.
// A sum takes a product that has the flag `contract` by `fma`.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Hardware.h"
#include "codegen/lower/Thread.h"
#include "dialects/tile/Rounding.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// Enough independent partial results in a thread to hide their latency.
constexpr int64_t partialsInFlight = 4;

template <typename Op>
void lowerReduction(Thread &thread, Op op) {
  Builder &b = thread.b;
  int axis = op.getAxis();
  Placement from = thread.placementOf(op.getSource()), to = thread.placementOf(op.getResult());
  auto combine = [&](Value left, Value right) {
    return arith::getReductionOp(op.getKind(), b, op.getLoc(), left, right);
  };

  Int room = b.i32(from.shape[axis]) - thread.originIn(from)[axis];
  Values source = thread.get(op.getSource());
  SmallVector<SmallVector<size_t>> rows(to.numRegisters());
  for (auto [index, term] : llvm::enumerate(source)) {
    sm::Coordinates at = from.offsetOf(index);
    if (from.isPadded(axis)) {
      TypedAttr identity =
          arith::getIdentityValueAttr(op.getKind(), term.getType(), b, op.getLoc());
      term = arith::SelectOp::create(b, room > at[axis], term, b.constant(identity));
    }
    at[axis] = 0;
    if (to.shape.size() < from.shape.size())
      at.erase(at.begin() + axis);
    rows[to.layout.registerAt(at)].push_back(index);
  }

  auto product = op.getSource().template getDefiningOp<arith::MulFOp>();
  SmallVector<Values> factors;
  if (product && tile::hasFlag(product, arith::FastMathFlags::contract) && !from.isPadded(axis) &&
      op.getKind() == arith::AtomicRMWKind::addf)
    factors = {thread.get(product.getLhs()), thread.get(product.getRhs())};
  auto take = [&](Value partial, size_t index) -> Value {
    if (!partial)
      return source[index];
    return factors.empty() ? combine(partial, source[index])
                           : math::FmaOp::create(b, factors[0][index], factors[1][index], partial);
  };

  Values results;
  size_t numPartials = std::max<int64_t>(partialsInFlight / std::ssize(rows), 1);
  for (ArrayRef<size_t> row : rows) {
    Values partials(std::min(numPartials, row.size()));
    for (auto [i, index] : llvm::enumerate(row))
      partials[i % numPartials] = take(partials[i % numPartials], index);
    results.push_back(std::accumulate(partials.begin() + 1, partials.end(), partials[0], combine));
  }
  for (auto [bit, digit] : llvm::enumerate(from.layout.lanes))
    if (digit.axis == axis && to.layout.lanes[bit].copies())
      for (auto [result, other] : llvm::zip(results, hardware::butterfly(b, results, 1 << bit)))
        result = combine(result, other);
  thread.set(op.getResult(), results);
}

} // namespace

bool lowerReductions(Thread &thread, Operation *op) {
  if (auto whole = dyn_cast<tile::ReduceOp>(op))
    lowerReduction(thread, whole);
  else if (auto partial = dyn_cast<sm::PartialReduceOp>(op))
    lowerReduction(thread, partial);
  else
    return false;
  return true;
}

} // namespace tilec::codegen
