//===- Partition.cpp - Divides a func into kernels ------------------------===//
//
// Each root (a store, an atomic, a materialised value) is a kernel, in program order.
// Neighbours that share work become one, and an assert joins a kernel that reads
// the same elements, so that checking an index costs no launch. Beyond what `Materialiser`
// and `Hazards` find, a value goes through memory if two kernels would repeat its
// product, reduction, scan or many reads, or if one would have to reduce both rows
// and columns.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Partition.h"

#include "fusion/partition/Hazards.h"
#include "fusion/partition/Inliner.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t maxEffects = 8;

bool canJoin(Pool &pool, const Part &first, const Part &second) {
  const Formula &a = first.formula, &b = second.formula;
  Terms effects = llvm::to_vector<4>(llvm::concat<const Term>(a.effects, b.effects));
  llvm::erase_if(effects, [](Term effect) { return isa_and_present<tile::AssertOp>(effect->op); });
  if (first.launch || second.launch || isa<tile::AssertOp>(first.ops[0]) ||
      effects.size() > maxEffects ||
      llvm::any_of(effects, [](Term effect) { return effect->op || effect->value()->op; }))
    return false;
  auto of = [&](const Formula &formula, Kind kind) {
    return pool.tensorsIn(formula.effects, kind);
  };
  if (llvm::set_intersects(of(a, Kind::Write), of(b, Kind::Write)) ||
      llvm::set_intersects(of(a, Kind::Write), of(b, Kind::Read)) ||
      llvm::set_intersects(of(a, Kind::Read), of(b, Kind::Write)))
    return false;

  // Products and scans decide the tiles, so one side must have all that the other has.
  auto deciding = [&](const Formula &formula) {
    DenseSet<Term> all;
    for (Term term : formula.terms())
      if (term->kind == Kind::Product)
        all.insert(term);
      else if (term->kind == Kind::Scan) // Its first result stands for all of them.
        all.insert(
            pool.intern({Kind::Scan, (*term)[1]->type, term->operands, 0, {}, {}, term->op}));
    return all;
  };
  DenseSet<Term> mine = deciding(a), theirs = deciding(b);
  if (mine.empty() != theirs.empty() ||
      !(llvm::set_is_subset(mine, theirs) || llvm::set_is_subset(theirs, mine)))
    return false;
  DenseSet<Term> terms(llvm::from_range, a.terms());
  auto shares = [&](function_ref<bool(Term)> counts) {
    return llvm::any_of(b.terms(), [&](Term term) { return counts(term) && terms.contains(term); });
  };
  Formula both{a.axes.size() > b.axes.size() ? a.axes : b.axes, effects};
  bool isInPlace = llvm::set_intersects(of(both, Kind::Read), of(both, Kind::Write));
  if (isInPlace && llvm::any_of(both.axes, [&](Term axis) { return both.isSerial(axis); }))
    return false;
  if (a.axes == b.axes)
    return shares([](Term term) { return term->kind == Kind::Read; });

  // A row's statistics may go with the row, if every row has a program. It may have several.
  ArrayRef<Term> fewer = a.axes.size() > b.axes.size() ? b.axes : a.axes;
  return !isInPlace && ArrayRef(both.axes).take_front(fewer.size()) == fewer &&
         llvm::all_of(
             llvm::drop_begin(both.axes, fewer.size()),
             [&](Term axis) { return axis->extent()->integer() > 0 || both.passes(axis); }) &&
         shares([](Term term) { return term->binds(); });
}

void join(Part &part, const Part &other) {
  part.formula.effects.append(other.formula.effects);
  if (part.formula.axes.size() < other.formula.axes.size())
    part.formula.axes = other.formula.axes;
  part.ops.insert_range(other.ops);
}

/// Whether the assert in `check` may run after `part`, or beside it.
bool mayFollow(const Pool &pool, const Part &check, const Part &part) {
  return !part.launch && !isa<tile::PrintOp>(part.ops[0]) &&
         !llvm::set_intersects(pool.tensorsIn(check.formula.effects, Kind::Read),
                               pool.tensorsIn(part.formula.effects, Kind::Write));
}

/// Whether `part` has the axes and the heavy work of `check`, and some of its reads. The call that
/// reports a failure would serialise a kernel's products.
bool canHold(const Pool &pool, const Part &part, const Part &check) {
  DenseSet<Term> held(llvm::from_range, part.formula.terms());
  std::vector<Term> terms = check.formula.terms();
  auto isLight = [](Term term) { return !term->binds() && term->kind != Kind::Scan; };
  return mayFollow(pool, check, part) &&
         llvm::none_of(part.formula.effects, [](Term effect) { return effect->products; }) &&
         llvm::all_of(check.formula.axes,
                      [&](Term axis) { return llvm::is_contained(part.formula.axes, axis); }) &&
         llvm::all_of(terms, [&](Term term) { return isLight(term) || held.contains(term); }) &&
         llvm::any_of(terms, [&](Term term) { return term->reads && held.contains(term); });
}

std::vector<Part> group(const Body &body) {
  Inliner inliner(body);
  std::vector<Part> parts, checks;
  auto addCheck = [&](const Part &check) {
    if (!parts.empty() && canHold(body.pool, parts.back(), check))
      join(parts.back(), check);
    else
      parts.push_back(check);
  };
  for (Operation &root : body.block()) {
    if (!body.isRoot(&root))
      continue;
    Part part{{}, {}, body.coneOf(&root)};
    if (auto launch = dyn_cast<tile::LaunchOp>(root))
      part.launch = tile::launchOf(launch);
    else
      part.formula = inliner.formulaOf(&root);
    if (isa<tile::AssertOp>(root)) {
      if ((*part.formula.effects[0])[0]->integer() != 1)
        checks.push_back(std::move(part));
      continue;
    }
    for (Part &check : std::exchange(checks, {})) {
      if (canHold(body.pool, part, check))
        join(part, check);
      else if (mayFollow(body.pool, check, part))
        checks.push_back(std::move(check));
      else
        addCheck(check);
    }
    if (!parts.empty() && canJoin(body.pool, parts.back(), part))
      join(parts.back(), part);
    else
      parts.push_back(std::move(part));
  }
  llvm::for_each(checks, addCheck);
  return parts;
}

/// Materialises a row's or a column's statistic where one program would have to loop over both.
bool materialiseCrossed(Materialiser &materialiser, const std::vector<Part> &parts) {
  for (const auto &[formula, launch, ops] : parts) {
    auto isLongLoop = [&](Term axis) {
      return formula.passes(axis) && axis->extent()->integer().value_or(INT64_MAX) > smallExtent;
    };
    if (llvm::count_if(formula.axes, isLongLoop) < 2)
      continue;
    // A row's own statistic, whose last extent is 1, is the better one to go on fusing.
    Value chosen;
    for (Operation *op : ops)
      for (Value operand : op->getOperands())
        if (Value source = materialiser.effortOf(operand).repeated;
            source &&
            (!chosen || tile::shapeOf(chosen.getType()).take_back() == ArrayRef<int64_t>(1)))
          chosen = source;
    if (chosen && materialiser.materialiseNear(chosen, "both the rows and the columns are reduced"))
      return true;
  }
  return false;
}

/// Materialises the last values that two kernels need, and that are not cheap to repeat.
bool materialiseShared(Body &body, Materialiser &materialiser, const std::vector<Part> &parts) {
  // Each kernel is known by one of its ops, and null stands for several.
  DenseMap<Operation *, Operation *> owners;
  for (const Part &part : parts)
    for (Operation *op : part.ops)
      if (body.isRoot(op))
        owners.try_emplace(op, part.ops[0]);
  bool changed = false;
  for (Operation &op : llvm::reverse(body.block())) {
    if (!owners.contains(&op))
      continue;
    for (Value result : op.getResults())
      if (!owners[&op] && !result.use_empty() && !materialiser.effortOf(result).isCheapToRepeat())
        changed |= materialiser.materialiseNear(result, "more than one kernel needs it");
    Operation *owner = !owners[&op] && body.isRoot(&op) ? &op : owners[&op];
    for (Value operand : op.getOperands())
      if (Operation *source = operand.getDefiningOp()) {
        auto [known, isNew] =
            owners.try_emplace(source, body.isMaterialised(operand) ? source : owner);
        if (!isNew && !body.isMaterialised(operand) && known->second != owner)
          known->second = nullptr;
      }
  }
  return changed;
}

} // namespace

std::vector<Part> partition(Body &body) {
  Materialiser materialiser(body);
  materialiser.run();
  while (true) {
    if (materialiseHazards(body, materialiser))
      continue;
    std::vector<Part> parts = group(body);
    if (!materialiseShared(body, materialiser, parts) && !materialiseCrossed(materialiser, parts))
      return parts;
  }
}

} // namespace tilec::fusion
