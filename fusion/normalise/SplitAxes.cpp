//===- SplitAxes.cpp - Splits an axis that is divided ---------------------===//
//
// An index that divides an axis is no window. As two axes, it is:
//
//   o[h] = q[h] @ k[h // R]  =>  o[g * R + r] = q[g * R + r] @ k[g]
//
// That undoes a reshape that merges axes, whether a write or a reduction runs along
// them. It also shows that the heads `r` share their keys, so they may be the rows
// of one product; and it finds the taps and the pixels in a convolution's patches.
//
// Requires: each divisor is positive, and leaves no remainder. The launch checks that.
// Skips:    a scanned axis; a ragged one that is reduced.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A division that does not simplify away would otherwise be split for ever.
constexpr int mostSplits = 12;

bool dividesAnAxis(Term term) {
  return term->is<arith::FloorDivSIOp>() && term->type.isInteger(64) && !term->free.empty() &&
         !term->reads && isKnownAtLaunch((*term)[1]);
}

std::optional<Formula> split(Pool &pool, const Formula &formula, const Division &division,
                             bool overhangs) {
  Terms effects;
  for (Term effect : formula.effects) {
    Terms domain, images;
    Term inside = pool.boolean(true);
    for (Term axis : effect->domain()) {
      bool isDivided = axis == division.axis;
      domain.push_back(pool.axis(isDivided ? division.outerExtent : axis->extent(), domain));
      images.push_back(domain.back());
      if (!isDivided)
        continue;
      domain.push_back(pool.axis(division.innerExtent, domain));
      images.back() = pool.add(pool.multiply(images.back(), division.innerExtent), domain.back());
      inside = overhangs ? pool.less(images.back(), axis->extent()) : inside;
    }
    Term moved = rebind(pool, effect, effect->domain(), images, &division);
    if (!moved || (moved->kind != Kind::Write && inside->integer() != 1))
      return std::nullopt;
    if (moved->kind == Kind::Write) {
      Terms operands = moved->operands;
      operands[0] = pool.intern({Kind::Domain, {}, domain});
      for (auto [index, axis] : llvm::zip(effect->indices(), pool.view(effect->number).axes))
        if (index == division.axis && axis.extent == index->extent())
          inside = pool.boolean(true);
      operands[1] = pool.both(operands[1], inside);
      moved = pool.rebuild(moved, operands);
    }
    effects.push_back(moved);
  }
  return withEffects(pool, formula, effects);
}

/// Drops the guards against dividing by 0 or -1, and gives the condition for that.
Term dropGuards(Pool &pool, Formula &formula) {
  Term condition = pool.boolean(true), one = pool.integer(1);
  DenseMap<Term, Term> plain;
  // The sum that a scatter makes of a divided axis has a guard in its extent.
  auto dropsGuardOf = [&](Term axis) {
    Term extent = axis->kind == Kind::Axis ? axis->extent() : one;
    if (!extent->is<arith::SelectOp>() || (*extent)[0] != pool.less((*extent)[2], one) ||
        llvm::is_contained(formula.axes, axis))
      return false;
    std::optional<Formula> shorter = split(pool, formula, {axis, one, (*extent)[2]}, false);
    if (shorter) {
      formula = *shorter;
      plain[extent] = (*extent)[2];
      condition = pool.both(condition, pool.less(pool.integer(0), (*extent)[2]));
    }
    return shorter.has_value();
  };
  for (int round = 0; round < mostSplits && llvm::any_of(formula.terms(), dropsGuardOf);)
    ++round;
  for (Term term : formula.terms()) {
    Term safe = dividesAnAxis(term) ? (*term)[1] : one, divisor;
    if (safe->is<arith::MaxSIOp>() && (*safe)[1] == one) {
      divisor = (*safe)[0];
      plain[pool.min(divisor, one)] = one;
    } else if (safe->is<arith::SelectOp>() && (*safe)[1] == one) {
      divisor = (*safe)[2];
      plain[pool.select((*safe)[0], divisor, one)] = one;
    } else {
      continue;
    }
    plain[safe] = plain[divisor] = divisor;
    condition = pool.both(condition, pool.less(pool.integer(0), divisor));
  }
  formula = withEffects(pool, formula, pool.rewrite(formula.effects, {}, [&](Term term) {
    // Extents keep their guards, and an index must go on matching them.
    bool isAtom = term->kind == Kind::Map && !term->number && isKnownAtLaunch(term);
    return plain.lookup_or(term, isAtom ? term : nullptr);
  }));
  return condition;
}

/// The split after which `quotient` is just an axis, if there is one.
std::optional<Division> divisionBy(Pool &pool, Term quotient) {
  Term dividend = (*quotient)[0];
  Expanded divisor = expand((*quotient)[1]);
  Affine form = affineOf(pool, collect(pool, expand(dividend).divide(divisor).second));
  if (form.start->integer() != 0)
    return std::nullopt;
  for (auto [axis, step] : form.steps) {
    auto [inner, rest] = divisor.divide(expand(step));
    Term others = pool.integer(0), innerExtent = collect(pool, inner);
    for (auto [other, by] : form.steps)
      others = other == axis ? others : pool.add(others, pool.multiply(other, by));
    if (!rest.isZero() || innerExtent->integer().value_or(2) < 2 || !isInRange(pool, others, step))
      continue;
    auto [outer, left] = expand(axis->extent()).divide(inner);
    return Division{axis,
                    left.isZero() ? collect(pool, outer)
                                  : pool.map<arith::FloorDivSIOp>({axis->extent(), innerExtent}),
                    innerExtent};
  }
  return std::nullopt;
}

} // namespace

Form splitAxes(Pool &pool, const Formula &formula, bool all) {
  Form unsplit{formula, pool.boolean(true)}, form = unsplit;
  if (llvm::none_of(formula.terms(), dividesAnAxis))
    return unsplit;
  form.condition = dropGuards(pool, form.formula);
  auto splitsOn = [&](Term term) {
    std::optional<Division> division = dividesAnAxis(term) ? divisionBy(pool, term) : std::nullopt;
    if (!division || ((!all || isRagged(division->axis)) && form.formula.passes(division->axis)))
      return false;
    Term isExact = pool.compare(arith::CmpIPredicate::eq, division->axis->extent(),
                                pool.multiply(division->outerExtent, division->innerExtent));
    std::optional<Formula> divided =
        isExact->integer() == 0 ? std::nullopt : split(pool, form.formula, *division, false);
    if (divided) {
      Term isPositive = pool.less(pool.integer(0), division->innerExtent);
      form = {*divided, pool.both(form.condition, pool.both(isExact, isPositive))};
    }
    return divided.has_value();
  };
  for (int round = 0; round < mostSplits && llvm::any_of(form.formula.terms(), splitsOn);)
    ++round;
  return form.condition->integer() == 0 ? unsplit : form;
}

std::optional<Formula> splitUnevenly(Pool &pool, const Formula &formula, Term axis, int64_t inner) {
  auto [outer, rest] = expand(axis->extent()).divide(Expanded(inner));
  if (rest.isZero())
    return split(pool, formula, {axis, collect(pool, outer), pool.integer(inner)}, false);
  if (formula.passes(axis))
    return std::nullopt;
  Term blocks = pool.ceilDiv(axis->extent(), pool.integer(inner));
  return split(pool, formula, {axis, blocks, pool.integer(inner)}, true);
}

} // namespace tilec::fusion
