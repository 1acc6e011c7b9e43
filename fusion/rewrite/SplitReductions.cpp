//===- SplitReductions.cpp - Splits a long reduction among programs -------===//
//
// One kernel reduces each split of the axis, and the next combines the splits:
//
//   sum(k, x[k])  =>  partial[p] = sum(k in split p, x[k]);  sum(p, partial[p])
//
// A sum that has a running maximum brings its last one along, to be rescaled by. For a
// product that is split-K, and for attention it is split-KV decoding.
//
// Several axes are split as one, as their one loop is. Writes along them that need no
// such sum go with the first kernel, and share its loop.
//
// Along a ragged axis, the splits may instead follow the lengths, so that a long round
// among short ones is shared out too. All rounds' splits are then numbered in one sequence.
//
// Skips:    a reduction inside one of another kind, along another axis.
// Numerics: only the order of the terms changes.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Numbering.h"
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Where the splits of a round lie among all.
struct Uneven {
  Term round = nullptr;
  Term owner = nullptr; ///< The round of a split.
  Term own = nullptr;   ///< An axis along a round's splits.
  Term start = nullptr, count = nullptr;
};

class Splitter {
public:
  Splitter(Pool &pool, const Formula &formula, const Schedule &schedule, ArrayRef<Term> axes,
           Term part, const Uneven &uneven)
      : pool(pool), formula(formula), schedule(schedule), nests(formula), axes(axes), part(part),
        uneven(uneven) {}

  Term splitOf(Term axis) const {
    return llvm::is_contained(axes, axis)
               ? pool.intern({Kind::Axis, axis->type, {axis->extent(), part}, axis->number})
               : axis;
  }

  Terms inOneSplit(Terms terms) const {
    for (Term axis : axes)
      terms = pool.substitute(terms, axis, splitOf(axis));
    return terms;
  }

  /// Whether `term` is a first pass along the axes, and lies inside no other reduction.
  bool canSplit(Term term) const {
    return term->binds() && nests.of(term).top == term &&
           llvm::all_of(axes, [&](Term axis) { return term->passes(axis) == 1; }) &&
           std::ranges::is_permutation(schedule.loopsAmong(nests.of(term).axes), axes) &&
           llvm::all_of(term->free, [&](Term a) { return llvm::is_contained(formula.axes, a); });
  }

  /// A running maximum lags by as much as its loop lets it, so all that share one go together.
  bool isSplit(Term term) const {
    return canSplit(term) && (!term->runningMax() || llvm::all_of(nests.all, [&](const Nest &nest) {
             return nest.core->runningMax() != term->runningMax() || canSplit(nest.core);
           }));
  }

  /// `term` over one split of the axes.
  Term partialOf(Term term) const {
    const Nest &nest = nests.of(term);
    Term partial = pool.rebuild(nest.core, inOneSplit(nest.core->operands));
    for (Term axis : llvm::drop_begin(llvm::reverse(nest.axes)))
      partial = pool.reduce(term->reduction(), splitOf(axis), partial);
    return partial;
  }

  /// What stands for `term` once its splits are in memory, or null.
  Term combine(Term term) {
    llvm::SaveAndRestore here(pool.location, Location(term->location));
    if (!isSplit(term))
      return nullptr;
    Term one = partialOf(term);
    Term partial = throughMemory(one);
    if (term->kind != Kind::FinalMax && term->runningMax()) {
      Term own = throughMemory(
          pool.intern({Kind::FinalMax, term->type, {one->axis(), one->runningMax()}}));
      Term last = alongSplits(arith::AtomicRMWKind::maximumf, own);
      Term weight = weightOf(pool, own, last, term->runningMax());
      partial = sumMayOverflow(term) ? pool.unlessZero(weight, partial) : partial;
      partial = pool.map<arith::MulFOp>({partial, weight});
    }
    return alongSplits(term->reduction(), partial);
  }

  Pool &pool;
  const Formula &formula;
  const Schedule &schedule;
  Nests nests;
  ArrayRef<Term> axes;
  Term part;
  Uneven uneven;
  bool isPartLast = false;
  Terms effects;

private:
  Term alongSplits(arith::AtomicRMWKind kind, Term each) const {
    if (!uneven.round)
      return pool.reduce(kind, part, each);
    return pool.reduce(
        kind, uneven.own,
        pool.select(pool.less(uneven.own, uneven.count), each, pool.identity(kind, each->type)));
  }

  Term throughMemory(Term value) {
    Term &read = reads[value];
    if (read)
      return read;
    Terms place = llvm::filter_to_vector<4>(formula.axes, [&](Term a) { return value->varies(a); });
    // A product's columns stay the contiguous axis.
    if (schedule.columns.size() == 1 && llvm::is_contained(place, schedule.columns[0])) {
      llvm::erase(place, schedule.columns[0]);
      place.push_back(schedule.columns[0]);
    }
    bool isWide = value->products || !isPartLast;
    llvm::erase(place, uneven.round);
    place.insert(uneven.round ? place.begin() : place.end() - (isWide && !place.empty()), part);
    value = uneven.round ? pool.substitute(value, uneven.round, uneven.owner)[0] : value;
    Type stored = value->type.isInteger(1) ? pool.builder.getI8Type() : value->type;
    int view = pool.addTemporary(stored, llvm::map_to_vector(place, std::mem_fn(&Node::extent)));
    bool isBool = stored != value->type;
    effects.push_back(
        pool.write(view, place, isBool ? pool.map<arith::ExtUIOp>(value, stored) : value, place));
    place[0] = uneven.round ? pool.add(uneven.start, uneven.own) : place[0];
    read = pool.read(view, place);
    return read = isBool ? pool.map<arith::TruncIOp>(read, value->type) : read;
  }

  DenseMap<Term, Term> reads;
};

Formula split(Pool &pool, Formula &formula, Schedule &schedule, ArrayRef<Term> axes, Term part,
              const Uneven &uneven = {}) {
  Splitter splitter(pool, formula, schedule, axes, part, uneven);
  splitter.isPartLast = schedule.tiles.empty() || llvm::is_contained(axes, schedule.tiles[0].first);
  Terms combined =
      pool.rewrite(formula.effects, {}, [&](Term term) { return splitter.combine(term); });
  if (splitter.effects.empty())
    return {};
  bool isInPlace = llvm::set_intersects(pool.tensorsIn(formula.effects, Kind::Read),
                                        pool.tensorsIn(formula.effects, Kind::Write));
  Terms rest;
  for (auto [effect, changed] : llvm::zip(formula.effects, combined)) {
    if (effect == changed && !isInPlace && effect->kind == Kind::Write && !effect->isAtomic() &&
        effect->scanned.empty() && llvm::all_of(axes, [&](Term a) { return effect->varies(a); }))
      splitter.effects.push_back(splitter.inOneSplit({effect})[0]);
    else
      rest.push_back(changed);
  }
  Formula splits(splitter.effects);
  splits.notes = std::move(formula.notes);
  splits.notes.insert(
      "programs may split a reduction, and their partial results go through memory");
  for (Term axis : axes) {
    for (Terms *side : {&schedule.rows, &schedule.columns, &schedule.depth})
      llvm::replace(*side, axis, splitter.splitOf(axis));
    schedule.tiles.emplace_back(splitter.splitOf(axis), schedule.tile(axis));
  }
  if (!uneven.round) // Otherwise they stand for the rounds, which come last.
    schedule.tiles.emplace_back(splitter.part, 1);
  formula = Formula(rest);
  return splits;
}

} // namespace

Formula splitReductions(Pool &pool, Formula &formula, Schedule &schedule, ArrayRef<Term> axes,
                        Term parts) {
  int earlier = llvm::count_if(
      formula.terms(), [](Term term) { return term->kind == Kind::Axis && term->number < 0; });
  return split(pool, formula, schedule, axes,
               pool.intern({Kind::Axis, parts->type, {parts}, -1 - earlier}));
}

std::vector<Formula> splitByLength(Pool &pool, Formula &formula, Schedule &schedule, Term axis,
                                   Term spare) {
  constexpr int64_t fewestIterations = 4;
  Term length = lengthOf(formula), one = pool.integer(1);
  Term round = length ? length->free[0] : nullptr, rounds = round ? (*round->extent())[0] : nullptr;
  if (!round || rounds == one || schedule.tile(round) > 1 || formula.isSerial(round) ||
      llvm::is_contained(formula.axes, axis))
    return {};
  Term each = pool.freshAxis(rounds);
  Term other = pool.substitute(length, round, each)[0];
  Term total = pool.reduce(arith::AtomicRMWKind::addi, each, other);
  Term longest = pool.reduce(arith::AtomicRMWKind::maxs, each, other);
  Term least = pool.integer(fewestIterations * schedule.tile(axis));
  Term share = pool.max(pool.ceilDiv(total, spare), one);
  Term most = pool.add(rounds, spare);
  // Rounds that are alike end together, so they need fewer, and one too many would take a wave.
  Term areAlike = pool.less(pool.multiply(longest, pool.multiply(rounds, pool.integer(8))),
                            pool.multiply(total, pool.integer(9)));
  Term count = pool.select(areAlike, pool.floorDiv(spare, pool.max(pool.add(rounds, rounds), one)),
                           pool.ceilDiv(length, share));
  Numbering splits(pool, round, pool.max(pool.min(count, pool.ceilDiv(length, least)), one), most);
  auto countOf = [&](Term of) {
    return pool.subtract(splits.startOf(pool.add(of, one)), splits.startOf(of));
  };
  schedule.splitPlace = splits.passOn(splits.place);
  schedule.splitCount = splits.passOn(pool.max(countOf(splits.owner), one));
  // A round has few as a rule, but it may have nearly all.
  Term own = pool.axis(raggedExtent(pool, most, pool.ceilDiv(rounds, pool.integer(4)), -1, "splits",
                                    /*isApart=*/false),
                       {});
  Formula parts =
      split(pool, formula, schedule, axis, splits.piece,
            {round, splits.passOn(splits.owner), own, splits.startOf(round), countOf(round)});
  if (parts.effects.empty())
    return {};
  parts.notes.insert(
      "two small kernels may first give each round splits in proportion to its length");
  std::vector<Formula> all = splits.formulas();
  all.push_back(parts);
  return all;
}

} // namespace tilec::fusion
