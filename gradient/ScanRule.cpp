//===- ScanRule.cpp - The gradient of a scan with any `combine` -----------===//
//
// A scan is y[i] = combine(y[i - 1], x[i]). So the whole gradient of y[i] is
//
//   total[i] = g[i] + slope[i + 1] * total[i + 1]
//
// where `slope` is the derivative of `combine` by its earlier operand: a matrix, if
// there are several sources. That is a linear recurrence, and so a scan the other way.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"
#include "gradient/Sweep.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

/// A null element is zero.
using Matrix = SmallVector<Vars>;

Var innerProduct(ArrayRef<Var> row, function_ref<Var(size_t)> column) {
  Var sum;
  for (auto [k, factor] : llvm::enumerate(row))
    if (factor && column(k))
      sum = accumulate(sum, factor * column(k));
  return sum;
}

/// Solves total[i] = terms[i] + slopes[i] * total[i - 1], in the direction of the scan.
Vars recur(Matrix slopes, const Vars &terms, int axis, bool reverse) {
  size_t n = terms.size();
  // A product of slopes may be other than zero in more places than one slope is.
  for (size_t via = 0; via < n; ++via)
    for (Vars &row : slopes)
      for (size_t column = 0; column < n; ++column)
        if (!row[column] && row[via] && slopes[via][column])
          row[column] = terms[0].constant(0);
  Vars state = terms;
  for (const Vars &row : slopes)
    llvm::append_range(state, llvm::make_filter_range(row, [](Var each) { return bool(each); }));
  auto slopesIn = [&](ArrayRef<Var> flat) {
    Matrix matrix = slopes;
    flat = flat.drop_front(n);
    for (Vars &row : matrix)
      for (Var &each : row)
        each = each ? flat.consume_front() : each;
    return matrix;
  };
  Vars all = scan(state, axis, reverse, [&](ArrayRef<Var> earlier, ArrayRef<Var> later) {
    Matrix first = slopesIn(earlier), second = slopesIn(later);
    Vars next;
    for (auto [row, term] : llvm::zip(second, later))
      next.push_back(accumulate(term, innerProduct(row, [&](size_t k) { return earlier[k]; })));
    for (const Vars &row : second)
      for (size_t column = 0; column < n; ++column)
        if (row[column]) {
          Var slope = innerProduct(row, [&](size_t k) { return first[k][column]; });
          next.push_back(slope ? slope : row[column].constant(0));
        }
    return next;
  });
  all.truncate(n);
  return all;
}

} // namespace

Vars scanRule(Sweep &sweep, tile::ScanOp op) {
  ImplicitLocOpBuilder &builder = sweep.builder;
  int axis = op.getAxis();
  int64_t back = op.getReverse() ? 1 : -1;
  Vars earlier, later;
  SmallVector<size_t> floats;
  Type type = builder.getF32Type();
  for (auto [index, source, result] : llvm::enumerate(op.getSources(), op.getResults())) {
    earlier.push_back(sweep(result).shift(axis, back));
    // One value may be two of the sources.
    later.push_back(sweep(tile::RedirectOp::create(builder, source, source).getResult(0)));
    floats.append(isa<FloatType>(later.back().element()), index);
    type = later.back().element().isF64() ? later.back().element() : type;
  }
  SmallVector<Value> combined = tile::combine(builder, op, valuesOf(earlier), valuesOf(later));
  auto steps = llvm::to_vector(llvm::make_pointer_range(llvm::make_range(
      std::next(later.back().ir.getDefiningOp()->getIterator()), builder.getInsertionPoint())));
  auto pullBack = [&](ValueRange outputs, ArrayRef<Var> seeds, ArrayRef<Var> side) {
    auto inputs = llvm::map_to_vector(floats, [&](size_t index) { return side[index].ir; });
    return Sweep(builder, sweep.emitRule).run(steps, outputs, seeds, inputs);
  };

  Matrix slopes(floats.size());
  Vars totals;
  SmallVector<Value> outputs;
  bool isPlainSum = true;
  for (auto [j, index] : llvm::enumerate(floats)) {
    Var one = later[index].constant(1), g = sweep.gradientOf(op.getResult(index));
    outputs.push_back(combined[index]);
    totals.push_back((g ? g : one.constant(0)).to(type));
    for (auto [k, slope] : llvm::enumerate(pullBack(outputs.back(), one, earlier))) {
      isPlainSum &= slope.ir == (j == k ? one.ir : Value());
      slopes[k].push_back(slope ? slope.to(type).shift(axis, -back) : Var());
    }
  }
  auto add = [](ArrayRef<Var> a, ArrayRef<Var> b) {
    return llvm::map_to_vector<3>(llvm::seq(a.size()), [&](size_t k) { return a[k] + b[k]; });
  };
  totals = isPlainSum ? scan(totals, axis, !op.getReverse(), add)
                      : recur(slopes, totals, axis, !op.getReverse());

  // The first element is not combined with anything.
  Var follows = later[0].filled(builder.getBoolAttr(true)).shift(axis, back);
  Vars passed(later.size()), inside = pullBack(outputs, totals, later);
  for (auto [index, total, g] : llvm::zip_equal(floats, totals, inside))
    passed[index] =
        g.ir == total.ir ? g : where(follows, g ? g.to(type) : total.constant(0), total);
  return passed;
}

} // namespace tilec::gradient
