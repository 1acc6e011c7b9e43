//===- Layouts.cpp - Chooses the last axis of each stored value -----------===//
//
// A value is stored with its axes as the source has them, unless another is better last. One that
// a product reads tries each, which may save that product a copy. Any other tries those along
// which its readers' arguments lie, as the channels of images may.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Grouping.h"

#include "fusion/group/Joins.h"
#include "fusion/schedule/Reach.h"

using namespace mlir;

namespace tilec::fusion {

/// Whether `formula` reads axis `place` of `view` along the rows of the largest argument it
/// touches.
static bool readsAlongRows(Pool &pool, const Formula &formula, int view, int place,
                           Measure &measure) {
  std::vector<Term> terms = formula.terms();
  std::optional<Reach> largest;
  for (Term term : llvm::make_filter_range(terms, std::mem_fn(&Node::isAccess)))
    if (Reach reach(pool, term, measure);
        !reach.isTemporary && (!largest || reach.footprint > largest->footprint))
      largest = reach;
  return largest && !largest->run.empty() && llvm::any_of(terms, [&](Term term) {
           return term->kind == Kind::Read && term->number == view &&
                  term->indices()[place]->varies(largest->run[0]);
         });
}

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
    if (stored.store || all.size() < 2 ||
        (view.axes.size() < 3 && view.element.getIntOrFloatBitWidth() == 16) ||
        llvm::any_of(all, [](const Group *each) { return each->launch.has_value(); }))
      continue;
    auto cyclesOf = [&](ArrayRef<Formula> formulas) {
      return llvm::sum_of(llvm::map_range(formulas, [&](auto &f) { return search.cyclesOf(f); }));
    };
    const auto written = llvm::map_to_vector(all, [](Group *each) { return each->formula; });
    constexpr double margin = 0.97;
    double least = 0;
    for (int declared = stored.view, last = 0; last + 1 < std::ssize(view.axes); ++last) {
      auto turned = [&](Terms list) {
        std::rotate(list.end() - view.axes.size() + last, list.end() - view.axes.size() + last + 1,
                    list.end());
        return list;
      };
      auto mayGain = [&](const Formula &reader) {
        return reader.hasProducts() || readsAlongRows(pool, reader, declared, last, search.measure);
      };
      if (view.axes[last].along < 0 || llvm::none_of(llvm::drop_begin(written), mayGain))
        continue;
      least = least ? least : cyclesOf(written) * margin;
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
