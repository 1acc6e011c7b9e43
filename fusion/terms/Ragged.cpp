//===- Ragged.cpp - The axes of a `parallel` loop -------------------------===//
#include "fusion/terms/Ragged.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr StringLiteral roundsName = "tile.rounds", raggedName = "tile.ragged";

/// An op that is left as it is, though it could be simpler.
template <typename Op>
Term marked(Pool &pool, Term a, Term b, ArrayRef<NamedAttribute> marks = {}) {
  return pool.intern({Kind::Map, a->type, Terms{a, b}, 0, pool.builder.getDictionaryAttr(marks),
                      pool.builder.getStringAttr(Op::getOperationName())});
}

Attribute markOf(Term extent, StringRef name) {
  return extent->is<arith::MinSIOp>() ? cast<DictionaryAttr>(extent->attribute).get(name) : nullptr;
}

} // namespace

Term roundsExtent(Pool &pool, Term count) {
  return marked<arith::MinSIOp>(pool, count, count, {{roundsName, pool.builder.getUnitAttr()}});
}

Term raggedExtent(Pool &pool, Term bound, Term sharers, int place, StringRef name, bool isApart) {
  Attribute mark = pool.builder.getArrayAttr({pool.builder.getStringAttr(name),
                                              pool.builder.getI32IntegerAttr(place),
                                              pool.builder.getBoolAttr(isApart)});
  return marked<arith::MinSIOp>(pool, bound, marked<arith::MaxSIOp>(pool, bound, sharers),
                                {{raggedName, mark}});
}

Term neverEmpty(Pool &pool, Term extent) {
  auto mark = cast_if_present<ArrayAttr>(markOf(extent, raggedName));
  Term bound = pool.max(mark ? (*extent)[0] : extent, pool.integer(1));
  return mark ? raggedExtent(pool, bound, sharersOf(extent), cast<IntegerAttr>(mark[1]).getInt(),
                             cast<StringAttr>(mark[0]), /*isApart=*/false)
              : bound;
}

bool isRound(Term axis) { return axis->kind == Kind::Axis && markOf(axis->extent(), roundsName); }

bool isRagged(Term axis) { return axis->kind == Kind::Axis && markOf(axis->extent(), raggedName); }

bool isApart(Term axis) {
  return isRagged(axis) &&
         cast<BoolAttr>(cast<ArrayAttr>(markOf(axis->extent(), raggedName))[2]).getValue();
}

bool isPartOfRagged(Term axis) {
  return !axis->extent()->operands.empty() &&
         llvm::any_of(termsIn(axis->extent()), [](Term term) { return markOf(term, raggedName); });
}

Term sharersOf(Term extent) { return markOf(extent, raggedName) ? (*(*extent)[1])[1] : nullptr; }

std::optional<StringRef> raggedNameOf(Term extent) {
  auto mark = cast_if_present<ArrayAttr>(markOf(extent, raggedName));
  return mark ? std::optional(cast<StringAttr>(mark[0]).getValue()) : std::nullopt;
}

bool holdsRagged(const Pool &pool, ArrayRef<Term> writes) {
  return llvm::any_of(writes, [&](Term write) {
    return llvm::any_of(pool.view(write->number).shape(), raggedNameOf);
  });
}

bool isLengthTest(Term test) {
  return test->is<arith::CmpIOp>() && test->predicate() == arith::CmpIPredicate::slt &&
         !(*test)[0]->reads && llvm::any_of((*test)[0]->free, isPartOfRagged) &&
         llvm::all_of((*test)[1]->free, isRound);
}

Term lengthIn(Term mask, Term axis) {
  if (mask->is<arith::AndIOp>()) {
    Term first = lengthIn((*mask)[0], axis);
    return first ? first : lengthIn((*mask)[1], axis);
  }
  bool isTest = mask->is<arith::CmpIOp>() && mask->predicate() == arith::CmpIPredicate::slt &&
                (*mask)[0] == axis && !(*mask)[1]->varies(axis) && (*mask)[1]->nesting.empty() &&
                ((*mask)[1]->reads || isRagged(axis));
  return isTest ? (*mask)[1] : nullptr;
}

Term lengthIn(ArrayRef<Term> effects, Term axis) {
  Term length = nullptr;
  for (Term effect : effects) {
    if (!effect->varies(axis))
      continue;
    Term own = effect->kind == Kind::Write ? lengthIn(effect->mask(), axis) : nullptr;
    if (!own || (length && own != length))
      return nullptr;
    length = own;
  }
  return length;
}

} // namespace tilec::fusion
