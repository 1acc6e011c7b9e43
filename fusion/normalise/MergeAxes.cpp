//===- MergeAxes.cpp - Makes one axis of those that adjoin ----------------===//
//
// Rows that are short, or not whole vectors, move slowly. Where nothing tells two axes
// apart, and every tensor has them end to end, they are one long axis:
//
//   y[m, n] = tanh(x[m, n]), with n < 3   =>   y[i] = tanh(x[i]), with i < 3 * M
//
// Requires: arguments that the sample promises to be dense.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/schedule/Reach.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Rows that are a multiple of this many elements fill their tiles as they are.
constexpr int64_t wholeRow = 64;

/// Whether `access` has `run`, innermost first, as whole axes that are the last of a dense tensor.
bool endsWith(Pool &pool, Term access, ArrayRef<Term> run, const Sample &sample) {
  const View &view = pool.view(access->number);
  if (!llvm::is_contained(sample.dense, view.tensor))
    return false;
  const std::vector<manifest::Extent> &shape = pool.signature.arguments[view.tensor].shape;
  std::vector<int> order = sample.orders[view.tensor];
  if (order.empty())
    llvm::append_range(order, llvm::seq<int>(shape.size()));
  return run.size() <= order.size() &&
         llvm::all_of(llvm::zip(run, llvm::reverse(order)), [&](auto each) {
           auto [axis, along] = each;
           const Term *index = llvm::find(access->indices(), axis);
           return llvm::count_if(access->indices(), [&](Term i) { return i->varies(axis); }) == 1 &&
                  index != access->indices().end() && view.start[along]->integer() == 0 &&
                  axis->extent() == termOf(pool, shape[along].value) &&
                  view.axes[index - access->indices().begin()] ==
                      View::Axis{axis->extent(), along, pool.integer(1)};
         });
}

bool canMerge(Pool &pool, const Formula &formula, ArrayRef<Term> run, const Sample &sample) {
  Nests nests(formula);
  auto isInRun = [&](Term term) { return llvm::is_contained(run, term); };
  return llvm::all_of(formula.terms(), [&](Term term) {
    if (term->kind == Kind::Axis || llvm::none_of(term->operands, isInRun))
      return true;
    if (term->isAccess())
      return endsWith(pool, term, run, sample) &&
             llvm::none_of(ArrayRef(term->operands).drop_back(term->indices().size()), isInRun);
    if (term->binds() && llvm::any_of(term->factors(), isInRun))
      return false;
    ArrayRef<Term> axes = term->binds() ? nests.of(term).axes : ArrayRef(term->operands);
    return (term->binds() || term->kind == Kind::Domain) &&
           llvm::count_if(axes, isInRun) == std::ssize(run);
  });
}

Formula merged(Pool &pool, const Formula &formula, ArrayRef<Term> run) {
  Term extent = pool.integer(1);
  for (Term axis : run)
    extent = pool.multiply(extent, axis->extent());
  Term whole = pool.axis(extent, llvm::filter_to_vector(formula.terms(), [](Term t) {
                           return t->kind == Kind::Axis;
                         }));
  Nests nests(formula);
  auto isInRun = [&](Term term) { return llvm::is_contained(run, term); };
  return withEffects(pool, formula, pool.rewrite(formula.effects, [&](Term old, Term term) {
    if (term->kind == Kind::Axis || llvm::none_of(term->operands, isInRun))
      return term;
    if (term->binds()) {
      Terms operands = term->operands;
      operands[0] = whole;
      bool isInnermost = *llvm::find_if(llvm::reverse(nests.of(old).axes), isInRun) == old->axis();
      return isInnermost ? pool.rebuild(term, operands) : operands[1];
    }
    Terms operands = term->operands;
    llvm::replace(operands, run[0], whole);
    llvm::erase_if(operands, isInRun);
    if (!term->isAccess())
      return pool.rebuild(term, operands);
    View view = pool.view(term->number);
    std::vector<int> outer;
    for (Term axis : run.drop_front())
      outer.push_back(view.axes[llvm::find(term->indices(), axis) - term->indices().begin()].along);
    view.axes.clear();
    for (auto [index, axis] : llvm::zip(term->indices(), pool.view(term->number).axes))
      if (index == run[0] || !isInRun(index))
        view.axes.push_back(index == run[0] ? View::Axis{extent, axis.along, axis.step, outer}
                                            : axis);
    return pool.intern({term->kind, term->type, operands, pool.add(view), {}, {}, term->op});
  }));
}

} // namespace

Formula mergeAxes(Pool &pool, const Formula &formula, Measure &measure) {
  std::optional<Reach> largest;
  for (Term term : measure.sample.dense.empty() ? std::vector<Term>() : formula.terms())
    if (term->isAccess())
      if (Reach reach(pool, term, measure); !largest || reach.footprint > largest->footprint)
        largest = reach;
  if (!largest || largest->moves.empty() ||
      measure.extentOf(largest->moves[0].axis) % wholeRow == 0)
    return formula;
  for (auto run = llvm::map_to_vector<4>(largest->moves, std::mem_fn(&Move::axis)); run.size() > 1;
       run.pop_back())
    if (canMerge(pool, formula, run, measure.sample))
      return merged(pool, formula, run);
  return formula;
}

} // namespace tilec::fusion
