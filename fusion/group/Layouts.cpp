//===- Layouts.cpp - Chooses the last axis of each stored value -----------===//
//
// A value is stored with its axes as the source has them, unless a product reads it.
// Then each other axis is tried last, which may save that product a copy.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Grouping.h"

#include "fusion/group/Joins.h"

using namespace mlir;

namespace tilec::fusion {

void chooseLayouts(Body &body, std::vector<Group> &groups, Search &search) {
  Pool &pool = body.pool;
  DenseMap<int, SmallVector<Group *>> users;
  for (Group &group : groups) {
    Footprint footprint(body, group);
    for (int tensor : llvm::concat<const int>(footprint.reads, footprint.writes))
      users[tensor].push_back(&group);
  }
  for (auto &[value, stored] : body.materialised) {
    const View view = pool.view(stored.view);
    ArrayRef<Group *> all = users[view.tensor];
    auto multiplies = [](const Group *each) { return each->formula.hasProducts(); };
    if (stored.store || all.size() < 2 || llvm::none_of(all.drop_front(), multiplies) ||
        (view.axes.size() < 3 && view.element.getIntOrFloatBitWidth() == 16) ||
        llvm::any_of(all, [](const Group *each) { return each->launch.has_value(); }))
      continue;
    auto cyclesOf = [&](ArrayRef<Formula> formulas) {
      return llvm::sum_of(llvm::map_range(formulas, [&](auto &f) { return search.cyclesOf(f); }));
    };
    const auto written = llvm::map_to_vector(all, [](Group *each) { return each->formula; });
    constexpr double margin = 0.97;
    double least = cyclesOf(written) * margin;
    for (int declared = stored.view, last = 0; last + 1 < std::ssize(view.axes); ++last) {
      auto turned = [&](Terms list) {
        std::rotate(list.end() - view.axes.size() + last, list.end() - view.axes.size() + last + 1,
                    list.end());
        return list;
      };
      if (view.axes[last].along < 0)
        continue;
      int other = pool.addTemporary(view.element, turned(view.shape()));
      SmallVector<Formula> formulas = written;
      for (Formula &formula : formulas)
        formula.effects = pool.rewrite(formula.effects, [&](Term, Term term) {
          return term->isAccess() && term->number == declared
                     ? pool.intern({term->kind, term->type, turned(term->operands), other})
                     : term;
        });
      if (double cycles = cyclesOf(formulas); cycles < least) {
        least = cycles;
        stored.view = other;
        for (auto [each, formula] : llvm::zip(all, formulas))
          each->formula = formula;
      }
    }
  }
}

} // namespace tilec::fusion
