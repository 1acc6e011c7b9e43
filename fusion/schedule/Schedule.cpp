//===- Schedule.cpp - How a formula is divided into tiles -----------------===//
#include "fusion/schedule/Schedule.h"

namespace tilec::fusion {

bool Schedule::isWhole(Term axis) const {
  int64_t extent = axis->extent()->integer().value_or(0);
  return !axis->part() && !axis->isAbreast() &&
         ((0 < extent && extent <= tile(axis)) || llvm::is_contained(assumedWhole, axis));
}

bool Schedule::swaps(Term product) const {
  auto owns = [&](int side, llvm::ArrayRef<Term> axes) {
    return llvm::any_of(axes, [&](Term axis) {
      return (*product)[side]->varies(axis) && !(*product)[3 - side]->varies(axis);
    });
  };
  return !owns(1, rows) && (owns(2, rows) || owns(1, columns));
}

Terms Schedule::loopsAmong(llvm::ArrayRef<Term> axes) const {
  return llvm::filter_to_vector<4>(axes, [&](Term axis) { return !isWhole(axis); });
}

Terms Schedule::grid(const Formula &formula) const {
  Terms axes(lookBackAxis != nullptr, lookBackAxis);
  auto add = [&](Term axis) {
    if (llvm::is_contained(formula.axes, axis) && !llvm::is_contained(axes, axis) &&
        !isWhole(axis) && !formula.isSerial(axis) &&
        !(axis->isAbreast() && llvm::any_of(axes, std::mem_fn(&Node::isAbreast))))
      axes.push_back(axis);
  };
  llvm::for_each(llvm::make_first_range(tiles), add);
  llvm::for_each(llvm::reverse(formula.axes), add);
  return axes;
}

const Nest *Schedule::hostOf(Term write, const Formula &formula, const Nests &nests) const {
  if (!write->accumulates())
    return nullptr;
  auto isLoop = [&](Term axis) { return formula.isSerial(axis) && !isWhole(axis); };
  Terms open = llvm::filter_to_vector<4>(write->domain(), isLoop);
  auto found = llvm::find_if(nests.all, [&](const Nest &nest) {
    return std::ranges::is_permutation(loopsAmong(nest.axes), open) &&
           llvm::none_of(nest.top->free, isLoop) && llvm::all_of(open, [&](Term axis) {
             return nest.top->passes(axis) == 1 && !write->passes(axis);
           });
  });
  return open.empty() || found == nests.all.end() ? nullptr : &*found;
}

Term Schedule::blocks(Pool &pool, llvm::ArrayRef<Term> axes) const {
  Term count = pool.integer(1);
  for (Term axis : loopsAmong(axes))
    count = pool.multiply(count, pool.ceilDiv(axis->extent(), pool.integer(tile(axis))));
  return count;
}

} // namespace tilec::fusion
