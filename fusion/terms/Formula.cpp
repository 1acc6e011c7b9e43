//===- Formula.cpp - What one kernel does ---------------------------------===//
#include "fusion/terms/Formula.h"

#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "support/StableSort.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A tile of this many elements fits any block.
constexpr int64_t mostHeld = 8192;

bool isOneToOne(Pool &pool, Term write) {
  return llvm::all_of(write->free, [&](Term axis) {
    // No round touches what another writes.
    return isRound(axis) || llvm::any_of(write->indices(), [&](Term index) {
             Affine form = affineOf(pool, index, std::not_fn(isRound));
             return llvm::all_of(form.start->free, isRound) && form.steps.size() == 1 &&
                    form.steps[0].first == axis && form.steps[0].second->integer();
           });
  });
}

/// Whether `term` has an inner loop that would be repeated if `outer` and `inner` shared one.
bool hoistsBetween(Term term, Term outer, ArrayRef<Term> inner) {
  auto varies = [&](Term each) { return each->varies(outer); };
  return (!term->nesting.empty() || !term->scanned.empty()) &&
         llvm::any_of(termsIn(term, varies), [&](Term each) {
           return (each->binds() || each->kind == Kind::Scan) && each->varies(outer) &&
                  !llvm::all_of(inner, [&](Term axis) { return each->varies(axis); });
         });
}

} // namespace

Formula::Formula(Terms all) : effects(std::move(all)) {
  Terms widestFirst = effects;
  stableSort(widestFirst, [](Term a, Term b) {
    return std::pair(!a->accumulates(), a->free.size()) >
           std::pair(!b->accumulates(), b->free.size());
  });
  for (Term effect : widestFirst)
    for (Term axis : effect->domain())
      if (!llvm::is_contained(axes, axis))
        axes.push_back(axis);
}

int Formula::passes(Term axis) const {
  int most = 0;
  for (Term effect : effects)
    most = std::max(most, effect->passes(axis));
  return most;
}

bool Formula::scans(Term axis) const {
  return llvm::any_of(effects, [&](Term each) { return llvm::is_contained(each->scanned, axis); });
}

bool Formula::hasProducts() const {
  return llvm::any_of(effects, [](Term effect) { return effect->products; });
}

bool Formula::hasScores() const {
  return llvm::any_of(terms(), [&](Term term) {
    return term->kind == Kind::Product && term->products > 1 && passes(term->axis()) > 1;
  });
}

Terms Formula::shares() const {
  return llvm::map_to_vector<4>(llvm::make_filter_range(effects, std::mem_fn(&Node::accumulates)),
                                std::mem_fn(&Node::value));
}

bool Formula::isPrivate(Term axis) const {
  // Beside a write, it does no harm to assert the same thing in several programs.
  bool writes = llvm::any_of(effects, [](Term effect) { return effect->kind == Kind::Write; });
  return llvm::is_contained(axes, axis) && llvm::any_of(effects, [&](Term effect) {
           return !effect->varies(axis) && (!writes || effect->kind == Kind::Write);
         });
}

bool racesInLoops(const Pool &pool, const Formula &formula, function_ref<bool(Term)> isWhole) {
  // A program reduces its row before it writes any of it, unless it has a second axis to loop over.
  int loops = llvm::count_if(formula.axes, [&](Term axis) {
    return (formula.isSerial(axis) || axis->isAbreast()) && !isWhole(axis);
  });
  return loops > (formula.effects.size() == 1 ? 1 : 0) &&
         llvm::set_intersects(pool.tensorsIn(formula.effects, Kind::Read),
                              pool.tensorsIn(formula.effects, Kind::Write));
}

bool races(Pool &pool, const Formula &formula) {
  int64_t room = formula.hasProducts() ? 1 : mostHeld;
  auto takesRoom = [&](Term axis) {
    int64_t extent = axis->extent()->integer().value_or(0);
    bool fits = 0 < extent && extent <= room && !axis->isAbreast();
    room /= fits ? extent : 1;
    return fits;
  };
  if (racesInLoops(pool, formula, takesRoom))
    return true;
  llvm::SmallDenseSet<int> read = pool.tensorsIn(formula.effects, Kind::Read);
  std::vector<Term> terms = formula.terms();
  return llvm::any_of(terms, [&](Term write) {
    if (write->kind != Kind::Write || !read.contains(pool.tensorOf(write)))
      return false;
    int tensor = pool.tensorOf(write);
    if (!isOneToOne(pool, write))
      return true;
    return llvm::any_of(terms, [&](Term each) {
      // A reduction that varies along another's axis is made again for each block that is written.
      if (each->binds() && pool.tensorsIn(each, Kind::Read).contains(tensor))
        return !write->varies(each->axis()) ||
               !llvm::all_of(each->free, [&](Term axis) { return write->varies(axis); });
      return each->kind == Kind::Read && pool.tensorOf(each) == tensor &&
             (each->number != write->number || each->indices() != write->indices());
    });
  });
}

bool addsProducts(Term sum, int side) {
  return sum->is<arith::AddFOp>() && (*sum)[side]->isSum() && (*sum)[side]->products == 1 &&
         (*sum)[1 - side]->products == 1 &&
         std::ranges::is_permutation((*sum)[0]->free, (*sum)[1]->free);
}

Nests::Nests(const Formula &formula) {
  std::vector<Term> terms = formula.terms();
  DenseMap<Term, int> uses;
  for (Term term : terms)
    for (Term operand : term->operands)
      uses[operand] += operand->binds();
  for (Term term : terms) {
    if (!term->binds())
      continue;
    Term body = term->operands.back();
    Nest *inner = term->kind == Kind::Reduce && body->binds() && !body->runningMax() &&
                          body->reduction() == term->reduction() && uses[body] == 1
                      ? &all[places.at(body)]
                      : nullptr;
    if (!inner || llvm::is_contained(inner->axes, term->axis()) ||
        llvm::any_of(inner->core->factors(),
                     [&](Term factor) { return hoistsBetween(factor, term->axis(), inner->axes); }))
      inner = &all.emplace_back(Nest{{}, term, term});
    inner->axes.insert(inner->axes.begin(), term->axis());
    inner->top = term;
    places[term] = inner - all.data();
  }
  for (Term sum : terms)
    for (int side : {1, 0}) {
      if (!addsProducts(sum, side) || uses[(*sum)[side]] != 1)
        continue;
      Nest &nest = all[places.at((*sum)[side])];
      Term start = (*sum)[1 - side];
      if (nest.core->kind == Kind::Product && !nest.core->runningMax() &&
          llvm::none_of(nest.axes, [&](Term axis) { return start->passes(axis); })) {
        nest.start = start;
        break;
      }
    }
}

} // namespace tilec::fusion
