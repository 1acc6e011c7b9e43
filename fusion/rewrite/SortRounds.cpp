//===- SortRounds.cpp - Starts the longest rounds first -------------------===//
//
// A long round that starts late ends alone, while the rest of the GPU idles. So a small
// kernel ranks the rounds by the length of their loop, and programs take them in that order:
//
//   y[b] = sum(s < length[b], f(b, s))
//     =>  order[rank(length[b])] = b;  y[order[r]] = sum(s < length[order[r]], f(order[r], s))
//
// Skips: rounds that write slices, whose tiles `packRounds` shares out; several lengths.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {

Term lengthOf(const Formula &formula) {
  SetVector<Term> lengths;
  for (Term term : formula.terms())
    if (isLengthTest(term) && isRagged((*term)[0]))
      lengths.insert(lengthIn(term, (*term)[0]));
  return lengths.size() == 1 && lengths[0]->free.size() == 1 ? lengths[0] : nullptr;
}

std::optional<Formula> sortRounds(Pool &pool, Formula &formula) {
  Term length = lengthOf(formula);
  Term round = length ? length->free[0] : nullptr;
  if (!round || formula.isSerial(round) || llvm::any_of(formula.effects, [&](Term effect) {
        return effect->kind != Kind::Write || effect->isAtomic() || effect->mask()->integer() != 1;
      }))
    return std::nullopt;
  Term count = (*round->extent())[0], own = pool.axis(count, takenAxes(formula));
  Terms taken = takenAxes(formula);
  taken.push_back(own);
  Term other = pool.axis(count, taken);
  if (own->kind != Kind::Axis)
    return std::nullopt;

  Term mine = pool.substitute(length, round, own)[0];
  Term theirs = pool.substitute(length, round, other)[0];
  Term isAhead =
      pool.select(pool.less(other, own), pool.compare(arith::CmpIPredicate::sle, mine, theirs),
                  pool.less(mine, theirs));
  Term rank = pool.reduce(arith::AtomicRMWKind::addi, other,
                          pool.select(isAhead, pool.integer(1), pool.integer(0)));
  // In 32 bits, the back end knows that no index can wrap.
  Type narrow = pool.builder.getI32Type();
  int order = pool.addTemporary(narrow, count);
  Term sorted = pool.map<arith::ExtSIOp>(pool.read(order, round), round->type);
  formula.effects = pool.rewrite(formula.effects, {}, [&](Term term) {
    return term == round ? sorted : term->kind == Kind::Domain ? term : nullptr;
  });
  formula.notes.insert("a small kernel may first sort the rounds, so that the longest start first");
  return Formula({pool.write(order, rank, pool.map<arith::TruncIOp>(own, narrow), own)});
}

} // namespace tilec::fusion
