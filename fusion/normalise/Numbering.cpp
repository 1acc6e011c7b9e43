//===- Numbering.cpp - The pieces of all rounds, in one sequence ----------===//
#include "fusion/normalise/Numbering.h"

#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"

using namespace mlir;

namespace tilec::fusion {

Numbering::Numbering(Pool &pool, Term round, Term count, Term most)
    : piece(pool.axis(roundsExtent(pool, most), {})), pool(pool), slot(pool.axis(most, {})) {
  using enum arith::AtomicRMWKind;
  Term zero = pool.integer(0), one = pool.integer(1), rounds = (*round->extent())[0];
  Term own = pool.axis(rounds, {}), other = pool.axis(rounds, {own, slot});
  auto among = [&](arith::AtomicRMWKind kind, Term test, Term value) {
    return pool.reduce(kind, other, pool.select(test, value, zero));
  };
  ends = pool.addTemporary(zero->type, rounds);
  Term end = among(addi, pool.less(other, pool.add(own, one)), rebind(pool, count, round, other));
  first = Formula({rebind(pool, pool.write(ends, own, end, own), {}, {})});
  Term isPast = pool.less(pool.read(ends, other), pool.add(slot, one));
  owner = among(addi, isPast, one);
  place = pool.subtract(slot, among(maxs, isPast, pool.read(ends, other)));
}

Term Numbering::passOn(Term value) {
  // In 32 bits, the back end knows that no index can wrap.
  Type narrow = pool.builder.getI32Type();
  int view = pool.addTemporary(narrow, slot->extent());
  stores.push_back(pool.write(view, slot, pool.map<arith::TruncIOp>(value, narrow), slot));
  return pool.map<arith::ExtSIOp>(pool.read(view, piece), value->type);
}

Term Numbering::startOf(Term round) const {
  return pool.read(ends, pool.subtract(round, pool.integer(1)));
}

} // namespace tilec::fusion
