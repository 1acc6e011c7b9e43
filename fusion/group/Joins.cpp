//===- Joins.cpp - What two groups become, if they may be one -------------===//
#include "fusion/group/Joins.h"

#include "fusion/normalise/Forms.h"
#include "fusion/terms/Ragged.h"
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

/// What `index` adds to a ragged axis that is stored packed, or else 0.
Term packedStartOf(Pool &pool, Term index) {
  for (Term axis : llvm::make_filter_range(index->free, isApart))
    if (Term start = pool.subtract(index, axis); llvm::all_of(start->free, isRound))
      return start;
  return pool.integer(0);
}

/// The axis that each index of `write` is, if it gives every element of its view that is ever read
/// the value at those very indices.
std::optional<Terms> axesFilling(Pool &pool, Term write) {
  Terms axes, named;
  Term mask = pool.boolean(true);
  for (auto [index, own] : llvm::zip(write->indices(), pool.view(write->number).axes)) {
    Term axis = axes.emplace_back(pool.subtract(index, packedStartOf(pool, index)));
    if (Term length = axis != index ? lengthIn(write->mask(), axis) : nullptr) {
      mask = pool.less(axis, length);
      llvm::copy_if(write->domain(), std::back_inserter(named), isRound);
    } else if (axis != index ||
               (axis->kind == Kind::Axis ? axis->extent() != own.extent
                                         : axis->integer() != 0 || own.extent->integer() != 1)) {
      return std::nullopt;
    }
    named.append(!axis->integer(), axis);
  }
  bool fills = !write->op && write->mask() == mask &&
               std::ranges::is_permutation(named, write->domain()) &&
               pool.tensorsIn(write->value(), Kind::Write).empty();
  return fills ? std::optional(axes) : std::nullopt;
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
  bool isPossible =
      llvm::all_of(writes, [&](Term write) { return axesFilling(pool, write).has_value(); });
  Terms effects = pool.rewrite(reader.effects, [&](Term, Term read) {
    if (!isPossible || read->kind != Kind::Read)
      return read;
    const Term *found = llvm::find_if(
        writes, [&](Term write) { return pool.tensorOf(write) == pool.tensorOf(read); });
    if (found == writes.end())
      return read;
    Term write = *found;
    if (isPossible = read->number == write->number; !isPossible)
      return read;
    Terms axes = axesFilling(pool, write).value_or(Terms()), indices(read->indices());
    Term inside = pool.boolean(true);
    for (auto [index, written, axis] : llvm::zip(indices, write->indices(), axes))
      if (written != axis)
        index = pool.subtract(index, pool.subtract(written, axis));
      else
        inside = pool.both(
            inside, pool.isInside(index, axis->integer() ? pool.integer(1) : axis->extent()));
    Term value = rebind(pool, write->value(), axes, indices);
    isPossible = value != nullptr;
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
