//===- GatherTaps.cpp - Sums over what a strided scatter reaches ----------===//
//
// A transposed convolution reads `x[i // 2]` only where `i = o - s` is even, so most
// of its terms are zero. With `o = 2 * q + f`, it can sum over the offsets in `x`
// instead of over the taps `s`, and the phase `f` then chooses among the weights:
//
//   sum(s, x[(o - s) / 2] * w[s])  =>  sum(j, x[q + j] * w[f - 2 * j])
//
// Skips:    a stride or a dilation that is known only at launch.
// Numerics: where a phase has no tap, it reads outside `x`, so that no infinity meets a zero.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr int64_t longestStride = 16;
constexpr int mostRounds = 8;

/// An index `select(i == stride * e, e, -1)`.
struct Scatter {
  Term index;
  int64_t stride;
  Affine position; ///< `i`
};

std::optional<Scatter> matchScatter(Pool &pool, Term index) {
  if (!index->is<arith::SelectOp>() || index->reads || index->mayOverflow ||
      (*index)[2]->integer().value_or(0) >= 0)
    return std::nullopt;
  Term test = (*index)[0];
  if (!test->is<arith::CmpIOp>() || test->predicate() != arith::CmpIPredicate::eq ||
      !(*test)[0]->type.isInteger(64))
    return std::nullopt;
  Term rest = pool.subtract((*test)[0], (*test)[1]);
  for (Term atom : expand(rest).atoms()) {
    int64_t stride = atom->is<arith::FloorDivSIOp>() ? (*atom)[1]->integer().value_or(0) : 0;
    Affine position =
        affineOf(pool, pool.add(rest, pool.multiply((*index)[1], pool.integer(stride))));
    if (stride > 1 && stride <= longestStride && position.start->integer() &&
        llvm::all_of(position.steps, [](auto each) { return each.second->integer(); }))
      return Scatter{index, stride, position};
  }
  return std::nullopt;
}

/// `nest` as a sum over offsets, where its factor on `side` has `scatter`; or null.
Term gather(Pool &pool, const Nest &nest, int side, const Scatter &scatter, Term tap, Term phase) {
  Term stride = pool.integer(scatter.stride), base = pool.integer(0),
       start = scatter.position.start;
  Term beyond = pool.integer(-1); // An offset that takes every index out of the data.
  int64_t dilation = 0;
  for (auto [axis, step] : scatter.position.steps) {
    int64_t by = step->integer().value_or(0);
    if (axis == tap)
      dilation = -by;
    else if (by > 0 && by % scatter.stride == 0) {
      Term rate = pool.integer(by / scatter.stride);
      base = pool.add(base, pool.multiply(axis, rate));
      beyond = pool.subtract(beyond, pool.multiply(axis->extent(), rate));
    } else if (axis != phase)
      return nullptr;
  }
  if (dilation <= 0)
    return nullptr;
  Term one = pool.integer(1), apart = pool.integer(dilation);
  Term reach = pool.multiply(pool.subtract(tap->extent(), one), apart);
  Term first = pool.ceilDiv(pool.subtract(start, reach), stride);
  Term count = pool.add(pool.subtract(pool.ceilDiv(start, stride), first), one);
  Term counter = count->integer() == 1 ? pool.integer(0) : pool.freshAxis(count);
  Term offset = pool.add(counter, first);

  Term distance = pool.subtract(pool.add(phase, start), pool.multiply(offset, stride));
  Term taken = pool.floorDiv(distance, apart);
  Term exists =
      pool.both(pool.compare(arith::CmpIPredicate::eq, pool.multiply(taken, apart), distance),
                pool.isInside(taken, tap->extent()));
  // Then every phase has a tap at each offset.
  if (dilation == 1 && start->integer().value_or(1) % scatter.stride == 0 &&
      tap->extent()->integer().value_or(1) % scatter.stride == 0)
    exists = pool.boolean(true);
  Terms operands = nest.core->operands;
  Term &data = operands[side], &weight = operands[3 - side];
  Term index = pool.add(base, pool.select(exists, offset, beyond));
  data =
      pool.rewrite(data, {}, [&](Term term) { return term == scatter.index ? index : nullptr; })[0];
  Terms axes = nest.axes;
  *llvm::find(axes, tap) = counter;
  llvm::erase(axes, pool.integer(0));
  if (data->varies(tap) || axes.empty() || !weight->nesting.empty() || !weight->scanned.empty())
    return nullptr;
  weight = pool.substitute(weight, tap, taken)[0];
  if (weight->is<arith::SelectOp>() && (*weight)[2] == pool.zero(weight->type)) {
    exists = pool.both(exists, (*weight)[0]);
    weight = (*weight)[1];
  }
  weight = pool.select(exists, weight, pool.zero(weight->type));
  operands[0] = axes.pop_back_val();
  Term sum = pool.rebuild(nest.core, operands);
  for (Term axis : llvm::reverse(axes))
    sum = pool.reduce(nest.top->reduction(), axis, sum);
  return sum;
}

/// Splits an output's axis into phases, or with those at hand, gathers.
std::optional<Formula> advance(Pool &pool, const Formula &formula, const Nest &nest, int side,
                               const Scatter &scatter) {
  Term tap = nullptr, output = nullptr;
  for (auto [axis, step] : scatter.position.steps)
    if (llvm::is_contained(nest.axes, axis))
      tap = axis;
    else if (step->integer() == 1)
      output = axis;
  if (!tap || !output)
    return std::nullopt;
  if (output->extent()->integer() != scatter.stride)
    return splitUnevenly(pool, formula, output, scatter.stride);
  Term sum = gather(pool, nest, side, scatter, tap, output);
  if (!sum)
    return std::nullopt;
  Formula gathered = withEffects(pool, formula, pool.rewrite(formula.effects, {}, [&](Term term) {
    return term == nest.top ? sum : nullptr;
  }));
  gathered.notes.insert("a product that reads only every few taps skips the others");
  return gathered;
}

std::optional<Formula> advance(Pool &pool, const Formula &formula) {
  for (const Nest &nest : Nests(formula).all)
    for (int side : {1, 2})
      if (nest.core->kind == Kind::Product && (*nest.core)[side]->kind == Kind::Read)
        for (Term index : (*nest.core)[side]->indices())
          if (std::optional<Scatter> scatter = matchScatter(pool, index))
            if (std::optional<Formula> next = advance(pool, formula, nest, side, *scatter))
              return next;
  return std::nullopt;
}

} // namespace

Formula gatherTaps(Pool &pool, Formula formula) {
  for (int round = 0; round < mostRounds && formula.hasProducts(); ++round) {
    std::optional<Formula> next = advance(pool, formula);
    if (!next)
      break;
    formula = std::move(*next);
  }
  return formula;
}

} // namespace tilec::fusion
