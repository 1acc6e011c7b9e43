//===- Joins.cpp - What two groups become, if they may be one -------------===//
#include "fusion/group/Joins.h"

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
