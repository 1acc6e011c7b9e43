//===- Forward.cpp - A reader computes what a write would have stored -----===//
//
// A scan gives its elements in order, so a reader that wants them in another has to follow it.
// It goes backwards too, or runs along the scan and writes when that comes to its element:
//
//   t[n - 1 - i] = scan(i),  y[i] = f(t[i])  =>  y[n - 1 - i] = f(scan(i))
//   t[i] = scan(i),          y = f(t[k])     =>  y = f(scan(i)), if i == k
//
// Skips: a write that leaves some elements as they were; a reader that reduces along a scan.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Joins.h"

#include "fusion/normalise/Forms.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// The last value of `axis` for which `write` happens.
Term lastOf(Pool &pool, Term write, Term axis) {
  Term length = lengthIn(write->mask(), axis);
  return pool.subtract(length ? length : axis->extent(), pool.integer(1));
}

/// How one index of a write runs through its view: from `start` on, forwards or backwards.
struct Run {
  Term axis, start;
  Term last = nullptr; ///< If it goes backwards, the value of `axis` that is at `start`.

  /// What `axis` is when the write comes to `index`.
  Term valueAt(Pool &pool, Term index) const {
    Term place = pool.subtract(index, start);
    return last ? pool.subtract(last, place) : place;
  }
  Term indexAt(Pool &pool, Term value) const {
    return pool.add(start, last ? pool.subtract(last, value) : value);
  }
  bool isPacked() const { return start->integer() != 0; }
  /// Nothing reads a packed value outside its round.
  Term covers(Pool &pool, Term index) const {
    return isPacked() ? pool.boolean(true)
                      : pool.isInside(index, axis->integer() ? pool.integer(1) : axis->extent());
  }
};

Run runOf(Pool &pool, Term write, Term index) {
  Term zero = pool.integer(0);
  for (Term axis : llvm::make_filter_range(index->free, std::not_fn(isRound))) {
    if (Term start = pool.subtract(index, axis);
        isApart(axis) && llvm::all_of(start->free, isRound))
      return {axis, start};
    Term end = pool.add(index, axis), last = lastOf(pool, write, axis);
    if (!llvm::all_of(end->free, isRound))
      continue;
    // Only a materialised value is written along a ragged axis with no mask.
    if (isRagged(axis) && write->mask()->integer() == 1)
      return {axis, zero, end};
    if (end == last || isApart(axis))
      return {axis, pool.subtract(end, last), last};
  }
  return {index, zero};
}

/// A run for each index of `write`, if it gives a value to every element that is ever read.
std::optional<SmallVector<Run>> runsFilling(Pool &pool, Term write) {
  SmallVector<Run> runs;
  Terms named;
  Term mask = pool.boolean(true);
  for (auto [index, own] : llvm::zip(write->indices(), pool.view(write->number).axes)) {
    Run run = runs.emplace_back(runOf(pool, write, index));
    Term axis = run.axis;
    if (Term length = run.isPacked() ? lengthIn(write->mask(), axis) : nullptr) {
      mask = pool.less(axis, length);
      llvm::copy_if(write->domain(), std::back_inserter(named), isRound);
    } else if (run.isPacked() ||
               (axis->kind == Kind::Axis ? axis->extent() != own.extent
                                         : axis->integer() != 0 || own.extent->integer() != 1)) {
      return std::nullopt;
    }
    named.append(!axis->integer(), axis);
  }
  bool fills = !write->op && write->mask() == mask &&
               std::ranges::is_permutation(named, write->domain()) &&
               pool.tensorsIn(write->value(), Kind::Write).empty();
  return fills ? std::optional(runs) : std::nullopt;
}

/// `effect`, going backwards along the axis that `wanted` runs against; or null.
Term reversed(Pool &pool, Term effect, Term wanted) {
  for (Term axis : effect->domain()) {
    if (pool.add(wanted, axis) != lastOf(pool, effect, axis))
      continue;
    // The test of its length holds for the same elements either way.
    Term length = lengthIn(effect->mask(), axis), always = pool.boolean(true);
    Term within = length ? pool.less(axis, length) : always;
    Terms operands = pool.rewrite(effect->operands, {}, [&](Term term) {
      return term == within ? always : term->binds() || term->kind == Kind::Scan ? term : nullptr;
    });
    for (Term &operand : llvm::drop_begin(operands))
      if (operand = rebind(pool, operand, axis, wanted); !operand)
        return nullptr;
    operands[1] = pool.both(within, operands[1]);
    return pool.rebuild(effect, operands);
  }
  return nullptr;
}

/// `effect`, which waits for the scan to come to the index of `read` at `place`.
Term picking(Pool &pool, Term effect, Term read, size_t place, const Run &run) {
  Term index = read->indices()[place], wanted = run.valueAt(pool, index), one = pool.integer(1);
  // It has to write even if there is no such element.
  Term extent = neverEmpty(pool, run.axis->extent());
  Term end = pool.max(pool.min(pool.add(wanted, one), extent), one);
  auto hasReached = [&](Term axis) { return pool.less(end, pool.add(axis, pool.integer(2))); };
  Terms domain = effect->domain();
  // The results of one scan share the axis that the first of them brought.
  const Term *known = llvm::find_if(domain, [&](Term each) {
    return each->extent() == extent &&
           llvm::is_contained(termsIn(effect->mask(), std::mem_fn(&Node::is<arith::AndIOp>)),
                              hasReached(each));
  });
  Term axis = known != domain.end() ? *known : pool.axis(extent, takenAxes(Formula({effect})));
  Terms indices(read->indices());
  indices[place] = run.indexAt(pool, axis);
  Term inside = pool.both(run.covers(pool, index), pool.isInside(wanted, run.axis->extent()));
  Term moved = pool.select(inside, pool.read(read->number, indices), pool.zero(read->type));
  Terms operands =
      pool.rewrite(effect->operands, {}, [&](Term term) { return term == read ? moved : nullptr; });
  if (known == domain.end()) {
    domain.push_back(axis);
    operands[0] = pool.intern({Kind::Domain, {}, domain});
    operands[1] = pool.both(operands[1], pool.both(pool.less(axis, end), hasReached(axis)));
  }
  return pool.rebuild(effect, operands);
}

/// `effect`, which reads what `write` scans in the order of the scan, if it can.
Term following(Pool &pool, Term effect, Term write, ArrayRef<Run> runs) {
  if (effect->kind != Kind::Write || !pool.tensorsIn(effect->operands, Kind::Write).empty())
    return effect;
  for (auto [place, run] : llvm::enumerate(runs)) {
    if (!llvm::is_contained(write->scanned, run.axis))
      continue;
    std::vector<Term> terms = termsIn(effect);
    auto read = llvm::find_if(terms, [&](Term term) {
      return term->kind == Kind::Read && term->number == write->number;
    });
    if (read == terms.end())
      break;
    Term wanted = run.valueAt(pool, (*read)->indices()[place]);
    if (wanted->kind == Kind::Axis)
      continue;
    if (llvm::all_of(wanted->free,
                     [&](Term axis) { return isRound(axis) && effect->varies(axis); }))
      effect = picking(pool, effect, *read, place, run);
    else if (Term turned = reversed(pool, effect, wanted))
      effect = turned;
  }
  return effect;
}

} // namespace

std::optional<Formula> forward(Pool &pool, const Formula &reader, ArrayRef<Term> writes) {
  Terms effects = reader.effects;
  SmallVector<SmallVector<Run>> runs;
  for (Term write : writes) {
    std::optional<SmallVector<Run>> own = runsFilling(pool, write);
    if (!own)
      return std::nullopt;
    runs.push_back(*own);
    if (!write->scanned.empty())
      for (Term &effect : effects)
        effect = following(pool, effect, write, *own);
  }
  bool isPossible = true;
  effects = pool.rewrite(effects, [&](Term, Term read) {
    if (!isPossible || read->kind != Kind::Read)
      return read;
    const Term *found = llvm::find_if(
        writes, [&](Term write) { return pool.tensorOf(write) == pool.tensorOf(read); });
    if (found == writes.end())
      return read;
    if (isPossible = read->number == (*found)->number; !isPossible)
      return read;
    Terms axes, values;
    Term inside = pool.boolean(true);
    for (auto [index, run] : llvm::zip(read->indices(), runs[found - writes.begin()])) {
      axes.push_back(run.axis);
      values.push_back(run.valueAt(pool, index));
      inside = pool.both(inside, run.covers(pool, index));
    }
    Term value = rebind(pool, (*found)->value(), axes, values);
    isPossible = value != nullptr;
    return value ? pool.select(inside, value, pool.zero(read->type)) : read;
  });
  return isPossible ? std::optional(withEffects(pool, reader, effects)) : std::nullopt;
}

} // namespace tilec::fusion
