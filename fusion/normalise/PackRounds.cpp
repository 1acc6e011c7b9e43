//===- PackRounds.cpp - Numbers the tiles of all rounds in one sequence ---===//
//
// A grid of rounds by tiles has to reach each round's bound, so most of its programs find
// nothing to do. If the rounds write slices of one axis, which they cannot share, then their
// tiles number no more than that axis has, and one for each round. Two small kernels
// find each tile's round and its place there:
//
//   y[lo[b] + s] = f(b, s), for s < length[b]
//     =>  y[lo[round[t]] + first[t] + j] = f(round[t], first[t] + j), for j < count[t]
//
// Skips: atomics, unless their slices are known to lie apart; an axis that is also reduced or
// scanned.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/normalise/Numbering.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {
Term slicePlaceOf(Pool &pool, Term write, Term axis) {
  Term length = lengthIn(write->mask(), axis);
  if (!length || write->mask() != pool.less(axis, length) || length->free.size() != 1 ||
      !isRound(length->free[0]) || write->isAtomic())
    return nullptr;
  auto isPlace = [&](Term term) {
    if (!term->type.isInteger(64) || !term->varies(axis))
      return false;
    Term start = pool.subtract(term, axis);
    return start->free == length->free && isAtMost(pool, pool.integer(0), start) &&
           isAtMost(pool, pool.add(start, length), axis->extent());
  };
  std::vector<Term> rest = termsIn(write->indices(), std::not_fn(isPlace));
  auto places = llvm::filter_to_vector(rest, isPlace);
  bool isAll = places.size() == 1 && !llvm::is_contained(rest, length->free[0]) &&
               !llvm::is_contained(rest, axis);
  return isAll ? places[0] : nullptr;
}

std::optional<Form> packRounds(Pool &pool, const Form &form, Measure &measure) {
  const Formula &formula = form.formula;
  Terms ragged = llvm::filter_to_vector<4>(formula.axes, isRagged);
  Term axis = ragged.size() == 1 ? ragged[0] : nullptr;
  Term length = axis ? lengthIn(formula.effects, axis) : nullptr;
  Term round = length && length->free.size() == 1 ? length->free[0] : nullptr;
  if (!round || !isRound(round) || formula.isSerial(round) || formula.isSerial(axis) ||
      axis->isAbreast() || round->isAbreast() || llvm::any_of(formula.effects, [&](Term effect) {
        return effect->kind != Kind::Write || effect->mask() != pool.less(axis, length) ||
               !(isApart(axis) || slicePlaceOf(pool, effect, axis));
      }))
    return std::nullopt;

  Term bound = (*axis->extent())[0], rounds = (*round->extent())[0];
  if (rounds->integer() == 1)
    return std::nullopt;
  Term size = pool.integer(std::clamp<int64_t>(llvm::PowerOf2Ceil(measure.extentOf(axis)), 16,
                                               formula.hasProducts() ? 128 : 1024));
  Numbering tiles(pool, round, pool.ceilDiv(length, size),
                  pool.add(pool.ceilDiv(bound, size), rounds));
  Term start = pool.multiply(tiles.place, size);
  Term left = pool.subtract(pool.substitute(length, round, tiles.owner)[0], start);
  Term owner = tiles.passOn(tiles.owner), first = tiles.passOn(start);
  Term count = tiles.passOn(pool.select(pool.less(tiles.owner, rounds), left, pool.integer(0)));
  Term inner = pool.axis(size, takenAxes(formula));
  Terms effects =
      pool.substitute(pool.substitute(formula.effects, axis, pool.add(first, inner)), round, owner);
  for (auto [effect, old] : llvm::zip(effects, formula.effects)) {
    Terms operands = effect->operands, domain = old->domain();
    llvm::replace(domain, round, tiles.piece);
    llvm::replace(domain, axis, inner);
    operands[0] = pool.intern({Kind::Domain, {}, domain});
    operands[1] = pool.less(inner, count);
    effect = pool.rebuild(effect, operands);
  }
  Term isNarrow = pool.less(bound, pool.integer(INT32_MAX));
  Form packed{Formula(effects), pool.both(form.condition, isNarrow), tiles.formulas()};
  packed.formula.notes = formula.notes;
  packed.formula.notes.insert(
      "two small kernels may first share the rounds' tiles out among programs");
  return packed;
}

} // namespace tilec::fusion
