//===- RollSums.cpp - Makes a loop of an unrolled sum ---------------------===//
//
// Products, scaled or not, that are added up and differ only in offsets that move in step,
// are one contraction over more axes. That is how a loop over a convolution's taps comes out:
//
//   x[p] @ w[0] + x[p + 1] @ w[1] + x[p + 2] @ w[2]  =>  sum(r, x[p + r] @ w[r])
//
// Other terms that read memory, such as a stencil's, make a plain sum in the same way.
//
// Skips:    offsets that no three nested loops would give.
// Numerics: only the order of the terms changes.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/terms/NormalForm.h"

#include <map>

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t mostLoops = 3;
/// Fewer than these fit in registers as they are.
constexpr size_t fewestPlainTerms = 9;

/// Finds the term that gives each of a list of terms, as nested loops count through them.
struct Roller {
  Term roll(const Terms &terms) {
    if (llvm::all_equal(terms))
      return terms[0];
    auto [place, isNew] = known.try_emplace(terms);
    if (isNew) {
      Term offsets = terms[0]->type.isInteger(64) ? rollOffsets(terms) : nullptr;
      place->second = offsets ? offsets : rollOperands(terms);
    }
    return place->second;
  }

  Term rollOffsets(const Terms &terms) {
    Term rolled = terms[0];
    Expanded first = expand(rolled);
    SmallVector<Expanded> expected{first};
    for (Term counter : counters) {
      size_t period = expected.size();
      Expanded step = expand(terms[period]) - first;
      if (!step.constant())
        return nullptr;
      while (std::ssize(expected) < counter->extent()->integer().value_or(0) * int64_t(period))
        expected.push_back(expected[expected.size() - period] + step);
      rolled = pool.add(rolled, pool.multiply(counter, collect(pool, step)));
    }
    return llvm::equal(expected, llvm::map_range(terms, expand)) ? rolled : nullptr;
  }

  Term rollOperands(const Terms &terms) {
    auto headOf = [](Term t) {
      return std::tuple(t->kind, t->type, t->number, t->attribute, t->name, t->operands.size());
    };
    if (terms[0]->kind == Kind::Axis || terms[0]->kind == Kind::Scan ||
        !llvm::all_equal(llvm::map_range(terms, headOf)))
      return nullptr;
    Terms operands;
    for (size_t place = 0; place < terms[0]->operands.size(); ++place)
      operands.push_back(roll(llvm::map_to_vector<4>(terms, [&](Term t) { return (*t)[place]; })));
    return llvm::is_contained(operands, nullptr) ? nullptr : pool.rebuild(terms[0], operands);
  }

  Pool &pool;
  Terms counters; ///< Fastest first.
  std::map<Terms, Term> known = {};
};

/// Tries each way to count to `left` more with further loops.
Term rollAll(Pool &pool, const Terms &parts, const Terms &counters, int64_t left) {
  if (left == 1) {
    Term sum = Roller{pool, counters}.roll(parts);
    for (Term counter : counters)
      sum = sum ? pool.reduce(arith::AtomicRMWKind::addf, counter, sum) : nullptr;
    return sum;
  }
  for (int64_t count = left; count > 1 && counters.size() < mostLoops; --count) {
    if (left % count)
      continue;
    Terms more = counters;
    more.push_back(pool.freshAxis(pool.integer(count)));
    if (Term sum = rollAll(pool, parts, more, left / count))
      return sum;
  }
  return nullptr;
}

} // namespace

Formula rollSums(Pool &pool, const Formula &formula, bool onlyProducts) {
  if (onlyProducts && !formula.hasProducts())
    return formula;
  auto isWanted = [&](Term term) { return onlyProducts ? term->products > 0 : term->reads; };
  auto rolled = [&](Term sum) -> Term {
    Terms parts;
    for (; sum->is<arith::AddFOp>() && isWanted((*sum)[1]); sum = (*sum)[0])
      parts.insert(parts.begin(), (*sum)[1]);
    bool isAlike = !parts.empty() && sum->kind == parts[0]->kind && sum->name == parts[0]->name;
    parts.insert(parts.begin(), isAlike, sum);
    bool isLong = parts.size() >= (onlyProducts ? 2 : fewestPlainTerms);
    Term all = isLong ? rollAll(pool, parts, {}, parts.size()) : nullptr;
    return !all || isAlike ? all : pool.map<arith::AddFOp>({sum, all});
  };
  return withEffects(pool, formula, pool.rewrite(formula.effects, {}, rolled));
}

} // namespace tilec::fusion
