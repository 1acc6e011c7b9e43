//===- Reductions.cpp - Lowers reductions within a warp -------------------===//
//
// First along each thread's registers, then one shuffle for each lane digit that
// goes. Shuffles are butterflies, so all the lanes end with the same bits.
// Lanes share several rows out among them, and fetch each other's totals at the end.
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

/// How many times it pays to halve `rows`, in instructions, if `steps` shuffles reduce each.
int64_t halvingsOf(int64_t rows, int64_t steps) {
  int64_t halvings = std::min<int64_t>(steps, llvm::countr_zero<uint64_t>(rows));
  int64_t kept = rows >> halvings, whole = 2 * rows * steps;
  int64_t halved = 4 * (rows - kept) + 2 * kept * (steps - halvings) + 2 * rows;
  return halved < whole ? halvings : 0;
}

/// Combines each of `rows` over the lanes whose numbers differ only in `bits`.
Values acrossLanes(Thread &thread, Values rows, ArrayRef<int> bits,
                   function_ref<Value(Value, Value)> combine) {
  Builder &b = thread.b;
  ArrayRef<int> halving = bits.take_front(halvingsOf(std::ssize(rows), std::ssize(bits)));
  for (int bit : bits) {
    Values sent = rows;
    if (llvm::is_contained(halving, bit)) {
      Int keepsUpper = (thread.lane & bit) > 0;
      Values upper(llvm::drop_begin(rows, rows.size() / 2));
      rows.truncate(upper.size());
      sent.truncate(upper.size());
      for (auto [kept, given, other] : llvm::zip_equal(rows, sent, upper)) {
        given = arith::SelectOp::create(b, keepsUpper, kept, other);
        kept = arith::SelectOp::create(b, keepsUpper, other, kept);
      }
    }
    for (auto [row, other] : llvm::zip_equal(rows, hardware::butterfly(b, sent, bit)))
      row = combine(row, other);
  }
  if (halving.empty())
    return rows;
  Values totals;
  for (int share : llvm::seq(1 << halving.size())) {
    Int owner = thread.lane & (sm::warpSize - 1 - llvm::sum_of(bits));
    for (auto [place, bit] : llvm::enumerate(llvm::reverse(halving)))
      owner = owner | (share >> place & 1) * bit;
    totals.append(hardware::fromLane(b, rows, owner));
  }
  return totals;
}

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
  SmallVector<int> bits;
  for (auto [place, digit] : llvm::enumerate(from.layout.lanes))
    bits.append(digit.axis == axis && to.layout.lanes[place].copies(), 1 << place);
  thread.set(op.getResult(), acrossLanes(thread, results, bits, combine));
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
