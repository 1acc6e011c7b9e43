//===- Rebind.cpp - Gives a term other axes -------------------------------===//
#include "fusion/terms/Rebind.h"

#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;

namespace tilec::fusion {
namespace {

struct Rebinder {
  Term visit(Term term, ArrayRef<Term> axes, ArrayRef<Term> indices) {
    if (term->free.empty() && term->nesting.empty())
      return term;
    Terms images = llvm::map_to_vector<4>(term->free, [&](Term axis) {
      const Term *found = llvm::find(axes, axis);
      return found == axes.end() ? axis : indices[found - axes.begin()];
    });
    if (term->kind == Kind::Axis)
      return images.back();
    if (term->nesting.empty() && images == term->free)
      return term;
    auto [place, isNew] = known.try_emplace({term, images});
    if (isNew) {
      llvm::SaveAndRestore here(pool.location, Location(term->location));
      place->second =
          term->binds() ? visitReduction(term, images) : build(term, term->free, images);
    }
    return place->second;
  }

  Term build(Term term, ArrayRef<Term> axes, ArrayRef<Term> images, Term bound = nullptr) {
    Terms operands;
    for (Term operand : term->operands)
      operands.push_back(visit(operand, axes, images));
    if (llvm::is_contained(operands, nullptr))
      return nullptr;
    auto runsAlong = [&](Term image) { return image->varies(operands[0]); };
    if (term->kind == Kind::Scan &&
        (operands[0]->kind != Kind::Axis || llvm::count_if(images, runsAlong) != 1))
      return nullptr;
    if (bound)
      operands[0] = bound;
    return pool.rebuild(term, operands);
  }

  Term visitReduction(Term term, Terms images) {
    bool divides = division && division->axis == term->axis();
    Term outer = divides ? pool.axis(division->outerExtent, images) : pool.integer(0);
    Term extent = divides ? division->innerExtent : term->axis()->extent();
    images.push_back(outer);
    Term inner = pool.axis(extent, images);
    images.back() = pool.add(pool.multiply(outer, extent), inner);
    Terms axes = term->free;
    axes.push_back(term->axis());
    Term core = build(term, axes, images, inner);
    return core ? pool.reduce(term->reduction(), outer, core) : nullptr;
  }

  Pool &pool;
  const Division *division;
  std::map<std::pair<Term, Terms>, Term> known = {};
};

} // namespace

Term rebind(Pool &pool, Term term, ArrayRef<Term> axes, ArrayRef<Term> indices,
            const Division *division) {
  Term moved = Rebinder{pool, division}.visit(term, axes, indices);
  // Once its indices are simplified, a reduction may vary along fewer axes.
  return moved ? Rebinder{pool, nullptr}.visit(moved, {}, {}) : nullptr;
}

} // namespace tilec::fusion
