//===- LeadWithProducts.cpp - Makes the writes that have products first ---===//
//
//   h = f(g); d = product(k, a, b) * g  =>  d = product(k, a, b) * g; h = f(g)
//
// What the others load is then not held in registers all through the products' loops.
//
// Skips: a formula that reads a tensor which it writes, or writes one twice.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Rewrites.h"
#include "support/StableSort.h"

#include "llvm/ADT/SetOperations.h"

namespace tilec::fusion {

void leadWithProducts(Pool &pool, Formula &formula) {
  auto leads = [](Term a, Term b) { return a->products && !b->products; };
  if (llvm::is_sorted(formula.effects, leads))
    return;
  llvm::SmallDenseSet<int> written = pool.tensorsIn(formula.effects, Kind::Write);
  if (written.size() == formula.effects.size() &&
      !llvm::set_intersects(written, pool.tensorsIn(formula.effects, Kind::Read)))
    stableSort(formula.effects, leads);
}

} // namespace tilec::fusion
