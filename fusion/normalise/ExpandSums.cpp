//===- ExpandSums.cpp - Multiplies out a sum that waits for another -------===//
//
// A variance waits for its mean, and so reads a long row twice. Multiplied out, its terms
// do not wait, and one pass makes all the sums:
//
//   sum(i, (x[i] - m) * (x[i] - m))  =>  sum(i, x[i] * x[i]) - 2 * m * sum(i, x[i]) + m * m * N
//
// Skips:    a short row, which a program can hold; a term that is more than quadratic in what
//           it waits for.
// Numerics: the parts cancel, so they are made in `f64`. A sum of squares stays at least 0.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr double shortestRow = 8192;
constexpr size_t mostParts = 6;
constexpr int deepest = 12;

/// The product of a factor that is the same all along the row, and one that waits for nothing.
struct Part {
  Term fixed, varying;
};
/// A sum of them, or empty if there is none.
using Parts = SmallVector<Part>;

struct Expander {
  Term widened(Term term) const { return pool.map<arith::ExtFOp>(term, wide); }
  Term times(Term a, Term b) const {
    return a == one ? b : b == one ? a : pool.map<arith::MulFOp>({a, b});
  }
  bool varies(Term term) const {
    return llvm::any_of(axes, [&](Term axis) { return term->varies(axis); });
  }
  bool waits(Term term) const {
    return llvm::any_of(axes, [&](Term axis) { return term->passes(axis); });
  }

  Parts product(const Parts &left, const Parts &right) const {
    Parts all;
    for (Part a : left)
      for (Part b : right)
        all.push_back({times(a.fixed, b.fixed), times(a.varying, b.varying)});
    return all.size() <= mostParts ? all : Parts();
  }

  Parts expand(Term term, int depth = 0) const {
    if (!varies(term))
      return {{widened(term), one}};
    if (!waits(term))
      return {{one, widened(term)}};
    auto side = [&](int index) {
      return depth < deepest ? expand((*term)[index], depth + 1) : Parts();
    };
    auto negated = [&](const Parts &parts) { return product({{pool.real(wide, -1), one}}, parts); };
    if (term->is<arith::NegFOp>())
      return negated(side(0));
    if (term->is<arith::MulFOp>())
      return product(side(0), side(1));
    if (!term->is<arith::AddFOp, arith::SubFOp>())
      return {};
    Parts left = side(0), right = term->is<arith::SubFOp>() ? negated(side(1)) : side(1);
    if (left.empty() || right.empty() || left.size() + right.size() > mostParts)
      return {};
    left.append(right);
    return left;
  }

  Term sumOf(Term varying) const {
    for (Term axis : llvm::reverse(axes))
      varying = varying->varies(axis)
                    ? pool.reduce(arith::AtomicRMWKind::addf, axis, varying)
                    : times(varying, pool.map<arith::SIToFPOp>(axis->extent(), wide));
    return varying;
  }

  /// The sum of `body`, or null.
  Term run(Term body) const {
    Term total = nullptr;
    for (auto [fixed, varying] : waits(body) ? expand(body) : Parts()) {
      Term part = times(fixed, sumOf(varying));
      total = total ? pool.map<arith::AddFOp>({total, part}) : part;
    }
    if (total && body->is<arith::MulFOp>() && (*body)[0] == (*body)[1])
      total = pool.map<arith::MaximumFOp>({total, pool.zero(wide)});
    return total ? pool.map<arith::TruncFOp>(total, body->type) : nullptr;
  }

  Pool &pool;
  ArrayRef<Term> axes;
  Type wide = pool.builder.getF64Type();
  Term one = pool.real(wide, 1);
};

} // namespace

Formula expandSums(Pool &pool, const Formula &formula, Measure &measure) {
  auto isRepeated = [&](Term term) { return term->binds() && term->passes(term->axis()) > 1; };
  if (formula.hasProducts() || llvm::none_of(formula.terms(), isRepeated))
    return formula;
  Nests nests(formula);
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term old, Term term) {
    if (!old->isSum() || !old->type.isF32() || nests.of(old).top != old)
      return term;
    const Terms &axes = nests.of(old).axes;
    if (measure.elements(axes) <= shortestRow || llvm::any_of(axes, isRagged))
      return term;
    Term body = term;
    for (size_t level = 0; level < axes.size(); ++level)
      body = (*body)[1];
    Term expanded = Expander{pool, axes}.run(body);
    return expanded ? expanded : term;
  }));
}

} // namespace tilec::fusion
