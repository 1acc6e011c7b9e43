//===- Joins.cpp - What two groups become, if they may be one -------------===//
#include "fusion/group/Joins.h"

#include "fusion/normalise/Forms.h"
#include "fusion/terms/Rebind.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr int printed = -1;
/// Passes recurse along a formula, and a kernel takes only so many tensors.
constexpr int mostDepth = 400;
constexpr size_t mostTerms = 2000, mostEffects = 12, mostAxes = 16;
/// Of products that take another's result. At tiny sizes every join pays, and each takes a search.
constexpr size_t mostChained = 4;

/// Reductions that take turns along two axes are loops within loops, which double with each turn.
bool crossesOften(Term term) {
  constexpr int mostPasses = 4;
  return term->binds() &&
         llvm::any_of(term->free, [&](Term axis) { return term->passes(axis) > mostPasses; });
}

/// Whether `write` gives every element of its view the value at those very indices.
bool fillsItsView(const Pool &pool, Term write) {
  auto isWhole = [](Term index, const View::Axis &axis) {
    return index->kind == Kind::Axis ? index->extent() == axis.extent
                                     : index->integer() == 0 && axis.extent->integer() == 1;
  };
  Terms axes =
      llvm::filter_to_vector<4>(write->indices(), [](Term index) { return !index->integer(); });
  return !write->op && write->mask()->integer() == 1 &&
         llvm::equal(write->indices(), pool.view(write->number).axes, isWhole) &&
         std::ranges::is_permutation(axes, write->domain()) &&
         pool.tensorsIn(write->value(), Kind::Write).empty();
}

} // namespace

Footprint::Footprint(const Body &body, const Group &group)
    : reads(body.pool.tensorsIn(group.formula.effects, Kind::Read)),
      writes(body.pool.tensorsIn(group.formula.effects, Kind::Write)) {
  for (Term effect : group.formula.effects)
    if (effect->kind == Kind::Debug)
      (isa<tile::PrintOp>(effect->op) ? writes : reads).insert(printed);
  if (!group.launch)
    return;
  writes.insert_range(body.writtenBy(group.ops[0]));
  writes.insert(printed);
  for (const manifest::Operand &operand : group.launch->operands)
    if (const auto *view = std::get_if<manifest::View>(&operand))
      reads.insert(view->tensor);
}

bool Footprint::conflictsWith(const Footprint &other) const {
  return llvm::set_intersects(writes, other.writes) || llvm::set_intersects(writes, other.reads) ||
         llvm::set_intersects(other.writes, reads);
}

std::optional<Formula> forward(Pool &pool, const Formula &reader, ArrayRef<Term> writes) {
  bool isPossible = llvm::all_of(writes, [&](Term write) { return fillsItsView(pool, write); });
  Terms effects = pool.rewrite(reader.effects, [&](Term, Term read) {
    if (!isPossible || read->kind != Kind::Read)
      return read;
    const Term *found = llvm::find_if(
        writes, [&](Term write) { return pool.tensorOf(write) == pool.tensorOf(read); });
    if (found == writes.end())
      return read;
    Term write = *found;
    Term value = read->number == write->number
                     ? rebind(pool, write->value(), write->indices(), read->indices())
                     : nullptr;
    isPossible = value != nullptr;
    Term inside = pool.isInside(read->indices(), pool.view(read->number).shape());
    return value ? pool.select(inside, value, pool.zero(read->type)) : read;
  });
  return isPossible ? std::optional(withEffects(pool, reader, effects)) : std::nullopt;
}

const char *whyIllegal(Pool &pool, const Formula &formula) {
  std::vector<Term> terms = formula.terms();
  auto count = [&](auto holds) -> size_t { return llvm::count_if(terms, holds); };
  if (terms.size() > mostTerms || formula.effects.size() > mostEffects ||
      count([](Term term) { return term->kind == Kind::Axis; }) > mostAxes ||
      count([](Term term) { return term->depth > mostDepth; }) || count(crossesOften) ||
      count([](Term term) { return term->kind == Kind::Product && term->products > 1; }) >
          mostChained)
    return "its formula is too long for one kernel";
  size_t asserts = count([](Term term) { return isa_and_present<tile::AssertOp>(term->op); });
  // The call that reports a failure would serialise the products.
  if (asserts && formula.hasProducts())
    return "an `assert` needs it";
  if (formula.effects.size() > asserts + 1 &&
      count([](Term term) { return isa_and_present<tile::AtomicOp, tile::PrintOp>(term->op); }))
    return "an atomic happens only once";
  if (races(pool, formula))
    return "it is made from the tensor that it overwrites";
  return nullptr;
}

} // namespace tilec::fusion
