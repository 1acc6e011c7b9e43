//===- FormViews.cpp - Moves affine indices into the launcher's strides ---===//
//
// The kernel gets a view that has one axis for each of its own:
//
//   qkv[b, s, C + h * D + d]  =>  keys[b, s, h, d]
//
// So a slice, transposition or reshape costs no copy and no mask, its tiles are
// windows that TMA can move, and layers that differ in an offset share a kernel.
//
// Skips: an index that is data, that may be negative, or that may leave the
//        tensor along more than one axis. The kernel checks its bounds as ever.
//        Also an index that is one window already, if its axes overlap, are several
//        with tiles, or would be more than TMA takes.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Rewrites.h"
#include "fusion/schedule/Reach.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Sizes.h"
#include "target/Target.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Whether each step is longer than the reach of all those after it.
bool isOneToOne(Pool &pool, const Affine &form) {
  Term reach = pool.integer(0);
  for (auto [axis, step] : llvm::reverse(form.steps)) {
    if (!(form.steps.size() == 1 && step->integer()) && !isInRange(pool, reach, step))
      return false;
    reach = pool.add(reach, pool.multiply(axis, step));
  }
  return true;
}

/// The extent of each axis of `form` in a view that stays below `extent`, if there is such a view.
std::optional<Terms> extentsOf(Pool &pool, Term index, const Affine &form, Term extent) {
  auto isKnown = [](auto each) {
    return isKnownAtLaunch(each.second) && !each.second->mayOverflow;
  };
  if (!isKnownAtLaunch(form.start) || !llvm::all_of(form.steps, isKnown))
    return std::nullopt;
  if (isInRange(pool, index, extent))
    return llvm::map_to_vector<4>(form.steps, [](auto each) { return each.first->extent(); });
  Term zero = pool.integer(0);
  if (form.steps.size() != 1 || !isAtMost(pool, zero, form.start) ||
      !isAtMost(pool, zero, form.steps[0].second))
    return std::nullopt;
  auto [axis, step] = form.steps[0];
  Term room = pool.subtract(extent, form.start);
  Term fitting = pool.select(pool.less(zero, step), pool.ceilDiv(room, step),
                             pool.select(pool.less(zero, room), axis->extent(), zero));
  return Terms{pool.min(axis->extent(), fitting)};
}

Term formView(Pool &pool, const Formula &formula, const Schedule &schedule, Term access) {
  const View &old = pool.view(access->number);
  View view{old.tensor, old.element, old.start, {}};
  Terms operands(ArrayRef(access->operands).drop_back(old.axes.size()));
  bool isWritten = access->kind == Kind::Write || llvm::any_of(formula.effects, [&](Term effect) {
                     return effect->kind == Kind::Write && effect->number == access->number;
                   });
  for (auto [index, axis] : llvm::zip(access->indices(), old.axes)) {
    Affine form = affineOf(pool, index);
    // Longer steps come first. One that is not a constant is most likely a product of extents.
    auto rank = [](auto each) {
      return std::pair(each.second->integer().value_or(INT64_MAX), -each.first->id);
    };
    llvm::sort(form.steps, [&](auto a, auto b) { return rank(a) > rank(b); });
    std::optional<Terms> extents = extentsOf(pool, index, form, axis.extent);
    bool isWindow =
        form.steps.size() > 1 &&
        llvm::all_of(form.steps,
                     [&](auto each) {
                       return schedule.tile(each.first) == 1 || each.second->integer() == 1;
                     }) &&
        llvm::count_if(form.steps, [&](auto each) { return schedule.tile(each.first) > 1; }) <= 1;
    bool isNeedless = isWindow && (access->free.size() > sm::maxBoxAxes || !isOneToOne(pool, form));
    if (!extents || isNeedless || !digitsOf(pool, index, schedule).empty() ||
        (isWritten && !isOneToOne(pool, form))) {
      view.axes.push_back(axis);
      operands.push_back(index);
      continue;
    }
    if (axis.along >= 0)
      view.start[axis.along] =
          pool.add(view.start[axis.along], pool.multiply(form.start, axis.step));
    for (auto [each, extent] : llvm::zip(form.steps, *extents)) {
      view.axes.push_back({extent, axis.along, pool.multiply(each.second, axis.step), axis.spans});
      operands.push_back(each.first);
    }
  }
  return pool.intern(
      {access->kind, access->type, operands, pool.add(view), access->attribute, {}, access->op});
}

} // namespace

Terms digitsOf(Pool &pool, Term index, const Schedule &schedule) {
  auto isTiled = [&](Term axis) { return schedule.tile(axis) > 1; };
  if (llvm::count_if(index->free, isTiled) < 2 || index->mayOverflow)
    return {};
  Affine form = affineOf(pool, index, isTiled);
  llvm::sort(form.steps, [](auto a, auto b) { return a.second->integer() < b.second->integer(); });
  Terms digits;
  int64_t next = llvm::none_of(form.start->free, isTiled) ? 1 : 0;
  for (auto [axis, step] : form.steps) {
    if (!next || step->integer() != next)
      return {};
    digits.insert(digits.begin(), axis);
    int64_t tile = schedule.tile(axis);
    next *= axis->extent()->integer() == tile && schedule.isWhole(axis) && llvm::isPowerOf2_64(tile)
                ? tile
                : 0;
  }
  return digits;
}

void formViews(Pool &pool, Formula &formula, const Schedule &schedule) {
  std::vector<Term> terms = formula.terms();
  formula.effects = pool.rewrite(formula.effects, [&](Term old, Term term) {
    if (!term->isAccess())
      return term;
    auto wider = llvm::find_if(terms, [&](Term other) { return startsRowsOf(old, other); });
    if (wider == terms.end() || schedule.isPartial(term->operands.back()))
      return formView(pool, formula, schedule, term);
    // With one view, the two can share a buffer.
    Term own = term->operands.back(), columns = (*wider)->operands.back();
    Terms operands = term->operands;
    operands.back() = columns;
    Term formed = formView(pool, formula, schedule, pool.rebuild(term, operands));
    operands = formed->operands;
    operands.back() = own;
    return pool.rebuild(formed, operands);
  });
}

} // namespace tilec::fusion
