//===- DropBounds.cpp - Leaves a product's bounds to its operand ----------===//
//
// The gradient of a window tests that each index is inside its axis. Under that test the
// index can be taken for an axis, which simplifies others. If an operand is then read at that
// very index, it is zero outside, and the test can go:
//
//   0 <= j < W ? product(k, w[k], g[(i * W + j) // W, (i * W + j) % W, k]) : 0
//     =>  product(k, w[k], g[i, j, k])
//
// Numerics: an infinite weight meets those zeros, as it does the padding of a convolution.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

bool isLess(Term test) {
  return test->is<arith::CmpIOp>() && test->predicate() == arith::CmpIPredicate::slt;
}

/// `body`, simplified by each `0 <= index < extent` of `bounds`; or null.
Term assumeInside(Pool &pool, Term body, ArrayRef<std::pair<Term, Term>> bounds) {
  if (bounds.empty())
    return body;
  auto [index, extent] = bounds[0];
  for (Term axis : index->free) {
    Term rest = pool.subtract(index, axis);
    if (rest->varies(axis) || body->passes(axis) || extent->integer() == 1 ||
        llvm::any_of(bounds.drop_front(), [&](auto other) { return other.first->varies(axis); }))
      continue;
    Term own = pool.freshAxis(extent);
    Term inside = pool.substitute(body, axis, pool.subtract(own, rest))[0];
    inside = assumeInside(pool, inside, bounds.drop_front());
    return inside ? pool.substitute(inside, own, index)[0] : nullptr;
  }
  return nullptr;
}

Term withoutBounds(Pool &pool, Term select) {
  auto tests = llvm::filter_to_vector(
      termsIn((*select)[0], [](Term term) { return term->is<arith::AndIOp>(); }),
      [](Term term) { return !term->is<arith::AndIOp>(); });
  SmallVector<std::pair<Term, Term>> bounds;
  for (Term test : tests)
    if (isLess(test) && (*test)[1]->free.empty() &&
        llvm::is_contained(tests, pool.less(pool.integer(-1), (*test)[0])))
      bounds.emplace_back((*test)[0], (*test)[1]);
  if (bounds.empty() || 2 * bounds.size() != tests.size())
    return select;
  Term body = assumeInside(pool, (*select)[1], bounds);
  auto isBoundedSo = [&](Term read) {
    return read->kind == Kind::Read && llvm::all_of(bounds, [&](auto bound) {
             return llvm::is_contained(llvm::zip(read->indices(), pool.view(read->number).shape()),
                                       std::tuple(bound.first, bound.second));
           });
  };
  return body && body->kind == Kind::Product && llvm::any_of(body->factors(), isBoundedSo) ? body
                                                                                           : select;
}

} // namespace

Formula dropBounds(Pool &pool, const Formula &formula) {
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term, Term term) {
    bool masksProduct = term->is<arith::SelectOp>() && (*term)[1]->products == 1 &&
                        !(*term)[0]->reads && (*term)[2] == pool.zero(term->type);
    return masksProduct ? withoutBounds(pool, term) : term;
  }));
}

} // namespace tilec::fusion
