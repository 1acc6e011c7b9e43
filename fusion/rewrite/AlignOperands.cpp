//===- AlignOperands.cpp - Copies operands whose rows are not aligned -----===//
//
// A row that does not start on 16 bytes cannot be copied asynchronously, and a
// product reads each of its operands many times. A temporary's rows all do:
//
//   product(k, a[m, k], b[k, n])  =>  a2 = a;  b2 = b;  product(k, a2[m, k], b2[k, n])
//
// Nor can rows that are gathered, as in `a[ids[m], k]`, so they are copied likewise.
//
// Skips: an operand that is computed, or whose rows are whole vectors for certain.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Rewrites.h"
#include "fusion/tiling/Tiling.h"

using namespace mlir;

namespace tilec::fusion {

static bool isAxis(Term index) { return index->kind == Kind::Axis; }

Term needsCopy(Pool &pool, const Schedule &schedule, Term operand) {
  auto gathers = [&](Term index) { return index->reads && schedule.elements(index->free) > 1; };
  if (operand->kind == Kind::Read && operand->free.size() > 1 && operand->nesting.empty() &&
      llvm::any_of(operand->indices(), gathers))
    return pool.boolean(true);
  if (operand->kind != Kind::Read || operand->free.size() < 2 ||
      llvm::filter_to_vector<4>(operand->indices(), isAxis).size() != operand->free.size() ||
      !llvm::all_of(operand->free,
                    [&](Term axis) { return llvm::is_contained(operand->indices(), axis); }) ||
      pool.view(operand->number).tensor >= std::ssize(pool.signature.arguments))
    return pool.boolean(false);
  // Strides are not known here, but most tensors are dense.
  Term length = pool.view(operand->number).axes.back().extent;
  Term vector = pool.integer(sm::vectorBytes / bytesOf(operand));
  return pool.less(pool.multiply(pool.floorDiv(length, vector), vector), length);
}

Term alignOperands(Pool &pool, Formula &formula, const Schedule &schedule,
                   std::vector<Formula> &copies) {
  Term isWorthIt = pool.boolean(false);
  DenseMap<Term, Term> copied;
  for (Term product : formula.terms()) {
    if (product->kind != Kind::Product || !takesTensorCores(product))
      continue;
    for (Term operand : product->factors()) {
      Term isOdd = needsCopy(pool, schedule, operand);
      if (isOdd->integer() == 0 || copied.contains(operand))
        continue;
      SetVector<Term> ordered;
      for (Term index : operand->indices())
        ordered.insert_range(index->free);
      Terms axes(ordered.getArrayRef());
      int view =
          pool.addTemporary(operand->type, llvm::map_to_vector(axes, std::mem_fn(&Node::extent)));
      copies.push_back({axes, {pool.write(view, axes, operand, axes)}});
      copied[operand] = pool.read(view, axes);
      isWorthIt = pool.map<arith::OrIOp>({isWorthIt, isOdd});
    }
  }
  formula.effects =
      pool.rewrite(formula.effects, {}, [&](Term term) { return copied.lookup(term); });
  formula.notes.insert(
      "operands whose rows are gathered or not whole vectors may be copied to aligned ones first");
  return isWorthIt;
}

} // namespace tilec::fusion
