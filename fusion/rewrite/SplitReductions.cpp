//===- SplitReductions.cpp - Splits a long reduction among programs -------===//
//
// One kernel reduces each split of the axis, and the next combines the splits:
//
//   sum(k, x[k])  =>  partial[p] = sum(k in split p, x[k]);  sum(p, partial[p])
//
// A sum that has a running maximum brings its last one along, to be rescaled by. For a
// product that is split-K, and for attention it is split-KV decoding.
//
// Skips:    a reduction inside one of another kind, along another axis.
// Numerics: only the order of the terms changes.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"
#include "fusion/rewrite/Rewrites.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

class Splitter {
public:
  Splitter(Pool &pool, const Formula &formula, Term axis, Term parts)
      : pool(pool), formula(formula), axis(axis), part(pool.freshAxis(parts)),
        split(pool.freshAxis(axis->extent(), part)) {}

  /// `term` over one split of the axis, if it is a first pass that can be combined; or null.
  Term splitOf(Term term) {
    if (!term->binds() || term->passes(axis) != 1)
      return nullptr;
    if (term->axis() == axis)
      return pool.rebuild(term, pool.substitute(term->operands, axis, split));
    Term body = term->operands.back();
    bool commutes = term->kind == Kind::Reduce && body->kind == Kind::Reduce &&
                    !body->runningMax() && body->number == term->number;
    Term inner = commutes ? splitOf(body) : nullptr;
    return inner ? pool.rebuild(term, {term->axis(), inner}) : nullptr;
  }

  /// What stands for `term` once its splits are in memory, or null.
  Term combine(Term term) {
    llvm::SaveAndRestore here(pool.location, Location(term->location));
    bool isOutermost =
        llvm::all_of(term->free, [&](Term each) { return llvm::is_contained(formula.axes, each); });
    Term one = isOutermost ? splitOf(term) : nullptr;
    if (!one)
      return nullptr;
    Term partial = throughMemory(one);
    if (term->kind != Kind::FinalMax && term->runningMax()) {
      Term own =
          throughMemory(pool.intern({Kind::FinalMax, term->type, {split, one->runningMax()}}));
      Term last = pool.intern({Kind::FinalMax, term->type, {axis, term->runningMax()}});
      Term weight = weightOf(pool, own, combine(last), term->runningMax());
      partial = sumMayOverflow(term) ? pool.unlessZero(weight, partial) : partial;
      partial = pool.map<arith::MulFOp>({partial, weight});
    }
    return pool.reduce(term->reduction(), part, partial);
  }

  Pool &pool;
  const Formula &formula;
  Term axis, part, split;
  bool isPartLast = false;
  Terms effects;

private:
  Term throughMemory(Term value) {
    Term &read = reads[value];
    if (read)
      return read;
    Terms axes = llvm::filter_to_vector<4>(formula.axes, [&](Term a) { return value->varies(a); });
    // A product's columns stay the contiguous axis.
    bool isWide = value->kind == Kind::Product || !isPartLast;
    axes.insert(axes.end() - (isWide && !axes.empty()), part);
    Type stored = value->type.isInteger(1) ? pool.builder.getI8Type() : value->type;
    int view = pool.addTemporary(stored, llvm::map_to_vector(axes, std::mem_fn(&Node::extent)));
    bool isBool = stored != value->type;
    effects.push_back(
        pool.write(view, axes, isBool ? pool.map<arith::ExtUIOp>(value, stored) : value, axes));
    read = pool.read(view, axes);
    return read = isBool ? pool.map<arith::TruncIOp>(read, value->type) : read;
  }

  DenseMap<Term, Term> reads;
};

} // namespace

Formula splitReductions(Pool &pool, Formula &formula, Schedule &schedule, Term axis, Term parts) {
  Splitter splitter(pool, formula, axis, parts);
  splitter.isPartLast = schedule.tiles.front().first == axis ||
                        llvm::any_of(formula.effects, [](Term each) { return each->products; });
  formula.effects =
      pool.rewrite(formula.effects, {}, [&](Term term) { return splitter.combine(term); });
  Formula splits{{}, splitter.effects, std::exchange(formula.notes, {})};
  for (Term each : llvm::concat<const Term>(formula.axes, ArrayRef(splitter.part)))
    if (llvm::any_of(splits.effects, [&](Term effect) { return effect->varies(each); }))
      splits.axes.push_back(each);
  int64_t tile = schedule.tile(axis);
  schedule.tiles[splitter.split] = tile;
  schedule.tiles[splitter.part] = 1;
  return splits;
}

} // namespace tilec::fusion
