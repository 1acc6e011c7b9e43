//===- Contractions.cpp - Between a product and a sum of products ---------===//
//
//   sum(k, a[m, k] * b[n, k])  <=>  product(k, a[m, k], b[n, k])
//
// A product has tiles of rows and of columns, which pays if both are many. A sum
// streams its terms, which suits a vector on either side.
//
// Numerics: the same terms are summed in `f32`, in another order.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// With no more rows, columns or terms than this, most of a product's tile is padding.
constexpr double mostForASum = 8;

Terms privateAxesOf(Term factor, Term other) {
  return llvm::filter_to_vector<4>(factor->free, [&](Term axis) { return !other->varies(axis); });
}

Term asProduct(Pool &pool, Term sum) {
  if (sum->kind != Kind::Reduce || !sum->isSum() || !(*sum)[1]->is<arith::MulFOp>() ||
      !sum->type.isF32())
    return sum;
  Term a = (*(*sum)[1])[0], b = (*(*sum)[1])[1];
  if (!a->varies(sum->axis()) || !b->varies(sum->axis()) || privateAxesOf(a, b).empty() ||
      privateAxesOf(b, a).empty())
    return sum;
  if (a->is<arith::ExtFOp>() && b->is<arith::ExtFOp>() && (*a)[0]->type == (*b)[0]->type &&
      bytesOf((*a)[0]) == 2) {
    a = (*a)[0];
    b = (*b)[0];
  }
  return pool.intern({Kind::Product, sum->type, {sum->axis(), a, b}});
}

} // namespace

Formula sumsAsProducts(Pool &pool, const Formula &formula) {
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term, Term term) {
    return asProduct(pool, term);
  }));
}

Formula productsAsSums(Pool &pool, const Formula &formula, Measure &measure) {
  if (!formula.hasProducts())
    return formula;
  Nests nests(formula);
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term old, Term term) {
    if (old->kind != Kind::Product || term->kind != Kind::Product)
      return term;
    Term a = (*term)[1], b = (*term)[2];
    double least =
        std::min({measure.elements(privateAxesOf(a, b)), measure.elements(privateAxesOf(b, a)),
                  measure.elements(nests.of(old).axes)});
    if (least > mostForASum)
      return term;
    return pool.reduce(term->reduction(), term->axis(),
                       pool.widenedProduct(a, b, term->type, arith::FastMathFlags::contract));
  }));
}

} // namespace tilec::fusion
