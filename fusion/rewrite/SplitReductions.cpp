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
// Skips:    a reduction inside one of another kind, along another axis.
// Numerics: only the order of the terms changes.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Sizes.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

class Splitter {
public:
  Splitter(Pool &pool, const Formula &formula, const Schedule &schedule, ArrayRef<Term> axes,
           Term parts)
      : pool(pool), formula(formula), schedule(schedule), nests(formula), axes(axes) {
    int earlier = llvm::count_if(
        formula.terms(), [](Term term) { return term->kind == Kind::Axis && term->number < 0; });
    part = pool.intern({Kind::Axis, parts->type, {parts}, -1 - earlier});
  }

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
      Term last = pool.reduce(arith::AtomicRMWKind::maximumf, part, own);
      Term weight = weightOf(pool, own, last, term->runningMax());
      partial = sumMayOverflow(term) ? pool.unlessZero(weight, partial) : partial;
      partial = pool.map<arith::MulFOp>({partial, weight});
    }
    return pool.reduce(term->reduction(), part, partial);
  }

  Pool &pool;
  const Formula &formula;
  const Schedule &schedule;
  Nests nests;
  ArrayRef<Term> axes;
  Term part;
  bool isPartLast = false;
  Terms effects;

private:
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
    place.insert(place.end() - (isWide && !place.empty()), part);
    Type stored = value->type.isInteger(1) ? pool.builder.getI8Type() : value->type;
    int view = pool.addTemporary(stored, llvm::map_to_vector(place, std::mem_fn(&Node::extent)));
    bool isBool = stored != value->type;
    effects.push_back(
        pool.write(view, place, isBool ? pool.map<arith::ExtUIOp>(value, stored) : value, place));
    read = pool.read(view, place);
    return read = isBool ? pool.map<arith::TruncIOp>(read, value->type) : read;
  }

  DenseMap<Term, Term> reads;
};

} // namespace

Formula splitReductions(Pool &pool, Formula &formula, Schedule &schedule, ArrayRef<Term> axes,
                        Term parts) {
  Splitter splitter(pool, formula, schedule, axes, parts);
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
  schedule.tiles.emplace_back(splitter.part, 1);
  formula = Formula(rest);
  return splits;
}

} // namespace tilec::fusion
