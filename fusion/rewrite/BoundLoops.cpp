//===- BoundLoops.cpp - Skips the blocks that a mask leaves empty ---------===//
//
// If all of a loop's terms vanish wherever a comparison of its axis fails, the
// loop runs only where that may hold for some row of the tile:
//
//   where(l <= s, scores, -inf)  =>  for l in range(0, min(L, first s + 128))
//
// Skips:    a comparison that is not linear in the tile's axes, such as one of
//           document ids; a loop in which some reduction is not masked.
// Numerics: a skipped term cannot make the result NaN.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Assume.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Narrows `bounds` to where `less < more + slack` for some element of the tile.
bool narrow(Pool &pool, const Schedule &schedule, Term axis, Term less, Term more, int slack,
            Bounds &bounds) {
  auto inTile = [&](Term each) { return each == axis || schedule.tile(each) > 1; };
  // With these limits, neither side wraps.
  constexpr int64_t largestStep = 1 << 8, largestStart = int64_t{1} << 60;
  Term isBounded = pool.boolean(true);
  for (Term side : {less, more}) {
    Affine form = affineOf(pool, side, inTile);
    if (llvm::any_of(form.start->free, inTile) || form.start->passes(axis) ||
        llvm::any_of(form.steps, [&](auto each) {
          int64_t step = each.second->integer().value_or(largestStep);
          return step <= -largestStep || step >= largestStep;
        }))
      return false;
    isBounded = pool.both(isBounded, pool.both(pool.less(pool.integer(-largestStart), form.start),
                                               pool.less(form.start, pool.integer(largestStart))));
  }
  // The most that `more + slack - less` comes to in the tile is `room + slope * axis`.
  Affine form = affineOf(pool, pool.subtract(more, less), inTile);
  Term room = pool.add(form.start, pool.integer(slack));
  int64_t slope = 0;
  for (auto [each, step] : form.steps) {
    if (each == axis) {
      slope = step->integer().value_or(0);
      continue;
    }
    Term corner = pool.add(pool.intern({Kind::First, each->type, {each}}),
                           pool.integer(step->integer() > 0 ? schedule.tile(each) - 1 : 0));
    room = pool.add(room, pool.multiply(corner, step));
  }
  if (slope < 0) {
    Term end = pool.ceilDiv(room, pool.integer(-slope));
    bounds.high = pool.min(bounds.high, pool.select(isBounded, end, axis->extent()));
    for (auto [each, step] : form.steps)
      bounds.growsWith = step->integer() > 0 ? each : bounds.growsWith;
  } else if (slope > 0) {
    Term start = pool.ceilDiv(pool.subtract(pool.integer(1), room), pool.integer(slope));
    bounds.low = pool.max(bounds.low, pool.select(isBounded, start, pool.integer(0)));
  }
  return slope != 0;
}

/// The loop of `reductions` may also make `shares`.
std::optional<Bounds> boundsOf(Pool &pool, const Schedule &schedule, ArrayRef<Term> reductions,
                               ArrayRef<Term> shares) {
  using enum arith::CmpIPredicate;
  Term axis = reductions[0]->axis();
  Bounds bounds{pool.integer(0), axis->extent()};
  bool isNarrower = false;
  for (Term test : termsIn(reductions[0]->operands, [](Term term) { return !term->binds(); })) {
    if (!test->is<arith::CmpIOp>() || !test->varies(axis) || !(*test)[0]->type.isInteger(64) ||
        !llvm::is_contained({slt, sle, sgt, sge}, test->predicate()))
      continue;
    for (bool masks : {false, true}) {
      Assumption masked(
          pool, [&](Term term) { return term == test ? pool.boolean(masks) : nullptr; }, axis);
      if (!llvm::all_of(llvm::concat<const Term>(reductions, shares),
                        [&](Term each) { return masked.vanishes(each); }))
        continue;
      arith::CmpIPredicate needed = masks ? invertPredicate(test->predicate()) : test->predicate();
      int left = needed == sgt || needed == sge;
      isNarrower |= narrow(pool, schedule, axis, (*test)[left], (*test)[1 - left],
                           needed == sle || needed == sge, bounds);
      break;
    }
  }
  // Every one of the loops has to be able to work the bounds out.
  for (Term each : llvm::concat<const Term>(bounds.low->free, bounds.high->free))
    isNarrower &= llvm::all_of(reductions, [&](Term reduction) { return reduction->varies(each); });
  return isNarrower ? std::optional(bounds) : std::nullopt;
}

/// Whether `reduction` takes a row's maximum from its terms, or divides them by its total, with no
/// guard. That statistic may have been made along another axis, or by an earlier kernel.
bool usesBareStatistic(const Pool &pool, Term reduction) {
  auto isUnguarded = [](Term each) {
    return each->kind == Kind::Map &&
           !(each->is<arith::SelectOp>() && std::isfinite((*each)[1]->real().value_or(NAN)));
  };
  auto isStatistic = [&](Term each) {
    return (each->binds() && each->kind != Kind::FinalMax) ||
           (each->kind == Kind::Read &&
            pool.tensorOf(each) >= std::ssize(pool.signature.arguments));
  };
  return llvm::any_of(
      termsIn(reduction->factors(), [](Term each) { return !each->binds(); }), [&](Term term) {
        return term->is<arith::SubFOp, arith::DivFOp>() && term->varies(reduction->axis()) &&
               !(*term)[1]->varies(reduction->axis()) &&
               llvm::any_of(termsIn((*term)[1], isUnguarded), isStatistic);
      });
}

} // namespace

LoopBounds boundLoops(Pool &pool, Formula &formula, const Schedule &schedule) {
  llvm::MapVector<std::pair<Term, int>, Terms> passes;
  // Every loop of a split must share the axis out alike, and one that also writes cannot skip.
  auto isWritten = [&](Term axis) {
    return axis->part() && llvm::is_contained(formula.axes, axis);
  };
  for (Term term : formula.terms())
    if (term->binds() && !schedule.isWhole(term->axis()) && !isWritten(term->axis()))
      passes[{term->axis(), term->passes(term->axis())}].push_back(term);
  LoopBounds all;
  for (const auto &[pass, reductions] : passes)
    if (std::optional<Bounds> bounds = boundsOf(pool, schedule, reductions, formula.shares())) {
      all[pass] = *bounds;
      formula.notes.insert("the loop over " + spell(pool, pass.first->extent()) +
                           " skips blocks that are wholly masked");
    }
  // A loop of writes ends with their length, if every program that has the loop knows that.
  for (Term axis : llvm::make_filter_range(formula.axes, isRagged))
    if (Term length = lengthIn(formula.effects, axis);
        length && llvm::all_of(length->free, [&](Term each) {
          return schedule.tile(each) == 1 && !formula.isSerial(each);
        }))
      all[{axis, 0}] = {pool.integer(0), length};
  for (const auto &[pass, found] : schedule.surveyed) {
    Bounds known = all.lookup_or(pass, found);
    all[pass] = {pool.max(known.low, found.low), pool.min(known.high, found.high)};
  }
  // A row that is wholly masked is then NaN, which any one block shows.
  for (auto &[pass, bounds] : all)
    if (llvm::any_of(passes.lookup(pass),
                     [&](Term each) { return usesBareStatistic(pool, each); })) {
      Term one = pool.integer(1);
      if (bounds.low->integer() != 0)
        bounds.low = pool.min(bounds.low, pool.subtract(pass.first->extent(), one));
      bounds.high = pool.max(bounds.high, pool.add(pool.max(bounds.low, pool.integer(0)), one));
    }
  return all;
}

const Bounds *boundsIn(const LoopBounds &all, ArrayRef<Term> axes, Term axis, Term reduction) {
  auto found = all.find({axis, reduction ? reduction->passes(axis) : 0});
  if (found == all.end())
    return nullptr;
  const Bounds &bounds = found->second;
  // A loop along several axes divides by its counts, which only long iterations can afford.
  auto interferes = [&](Term each) {
    return each->part() || bounds.low->varies(each) || bounds.high->varies(each);
  };
  return axes.size() == 1 || (reduction && (reduction->products > 1 || isPartOfRagged(axis)) &&
                              llvm::none_of(axes, interferes))
             ? &bounds
             : nullptr;
}

} // namespace tilec::fusion
