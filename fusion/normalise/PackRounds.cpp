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
  using arith::AtomicRMWKind::addi;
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

  Term zero = pool.integer(0), one = pool.integer(1), bound = (*axis->extent())[0];
  Term size = pool.integer(std::clamp<int64_t>(llvm::PowerOf2Ceil(measure.extentOf(axis)), 16,
                                               formula.hasProducts() ? 128 : 1024));
  Terms taken = takenAxes(formula);
  Term rounds = (*round->extent())[0], tiles = pool.add(pool.ceilDiv(bound, size), rounds);
  Term own = pool.axis(rounds, taken), other = pool.axis(rounds, {own}),
       slot = pool.axis(tiles, {});
  if (own->kind != Kind::Axis || llvm::is_contained(taken, other))
    return std::nullopt;
  auto lengthAt = [&](Term each) { return pool.substitute(length, round, each)[0]; };
  auto tilesAt = [&](Term each) { return pool.ceilDiv(lengthAt(each), size); };
  auto sum = [&](Term test, Term value) {
    return pool.reduce(addi, other, pool.select(test, value, zero));
  };
  int ends = pool.addTemporary(zero->type, rounds);
  Formula first(
      {pool.write(ends, own, sum(pool.less(other, pool.add(own, one)), tilesAt(other)), own)});
  Term isPast = pool.less(pool.read(ends, other), pool.add(slot, one)), found = sum(isPast, one);
  Term start = pool.multiply(pool.subtract(slot, sum(isPast, tilesAt(other))), size);
  Term count = pool.select(pool.less(found, rounds), pool.subtract(lengthAt(found), start), zero);

  Term tile = pool.axis(roundsExtent(pool, tiles), {}), inner = pool.axis(size, taken);
  Terms stores, reads;
  for (Term value : {found, start, count}) {
    // In 32 bits, the back end knows that no index can wrap.
    int view = pool.addTemporary(pool.builder.getI32Type(), tiles);
    stores.push_back(
        pool.write(view, slot, pool.map<arith::TruncIOp>(value, pool.builder.getI32Type()), slot));
    reads.push_back(pool.map<arith::ExtSIOp>(pool.read(view, tile), zero->type));
  }
  Terms effects = pool.substitute(pool.substitute(formula.effects, axis, pool.add(reads[1], inner)),
                                  round, reads[0]);
  for (auto [effect, old] : llvm::zip(effects, formula.effects)) {
    Terms operands = effect->operands, domain = old->domain();
    llvm::replace(domain, round, tile);
    llvm::replace(domain, axis, inner);
    operands[0] = pool.intern({Kind::Domain, {}, domain});
    operands[1] = pool.less(inner, reads[2]);
    effect = pool.rebuild(effect, operands);
  }
  Term isNarrow = pool.less(bound, pool.integer(INT32_MAX));
  Form packed{Formula(effects), pool.both(form.condition, isNarrow), {first, Formula(stores)}};
  packed.formula.notes = formula.notes;
  packed.formula.notes.insert(
      "two small kernels may first share the rounds' tiles out among programs");
  return packed;
}

} // namespace tilec::fusion
