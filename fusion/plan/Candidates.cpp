//===- Candidates.cpp - Proposes the candidates for a step ----------------===//
//
// Each schedule gives a candidate of one kernel. It may give more, of several:
// copies that align a product's operands first, the splits of a long reduction
// and the kernel that combines them, or a scan with look-back.
//
//===----------------------------------------------------------------------===//
#include "fusion/plan/Candidates.h"

#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Sizes.h"
#include "fusion/tiling/Tiling.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

using manifest::Expr;

struct Search {
  /// Proposes the candidates for `formula`, which apply only where `condition` holds.
  void add(const Formula &formula, Term condition, bool onlyFirst);
  void propose(const std::vector<Draft> &drafts, Term applies);
  void proposeAligned(Draft draft, Term applies);
  std::vector<Draft> split(Draft draft);
  std::vector<Draft> lookBack(Draft draft);

  Pool &pool;
  const sm::Target &target;
  ExtentNames &names;
  std::vector<Proposal> proposals = {};
};

/// A long row that is not whole vectors also needs room to be skewed; see SkewRows.cpp.
Term fitsTile(Pool &pool, Term extent, int64_t tile) {
  Term needed = extent;
  if (tile > sm::longestRowInABlock) {
    Term vectors = pool.floorDiv(extent, pool.integer(8));
    Term isOdd = pool.less(pool.multiply(vectors, pool.integer(8)), extent);
    needed = pool.select(isOdd, pool.add(extent, pool.integer(sm::lineBytes)), extent);
  }
  return pool.both(pool.less(pool.integer(0), extent), pool.less(needed, pool.integer(tile + 1)));
}

/// The kernels that make `draft`'s passes along its split axis in splits, and the one that ends it.
std::vector<Draft> Search::split(Draft draft) {
  Term axis = draft.schedule.split, parts = splitsOf(pool, draft.formula, draft.schedule, target);
  if (!parts->integer())
    names[parts] = "splits";
  std::vector<Draft> drafts;
  while (draft.formula.passes(axis)) {
    Schedule schedule = draft.schedule;
    Formula splits = splitReductions(pool, draft.formula, schedule, axis, parts);
    if (splits.effects.empty())
      return {};
    // A later pass also combines the splits of the earlier ones.
    for (Term term : splits.terms())
      if (term->binds())
        schedule.tiles.insert(
            {term->axis(),
             std::clamp<int64_t>(sm::longestRowInABlock / schedule.elements(term->free), 1, 32)});
    drafts.push_back({splits, schedule});
  }
  draft.formula.notes.insert("where the grid is small, programs split " +
                             spell(pool, axis->extent()) +
                             ", and their partial results go through memory");
  drafts.push_back({draft.formula, schedulesOf(pool, draft.formula, target)[0]});
  return drafts;
}

/// The kernel that clears the flags of a scan with look-back, and the scan.
std::vector<Draft> Search::lookBack(Draft draft) {
  auto &[formula, schedule] = draft;
  auto isLoop = [&](Term axis) {
    return axis != schedule.split && formula.isSerial(axis) && !schedule.isWhole(axis);
  };
  if (llvm::any_of(formula.axes, isLoop))
    return {};
  schedule.lookBackAxis = schedule.split;
  Term programs = pool.max(schedule.programs(pool, formula), pool.integer(0));
  int64_t words = 0; // In each program's slot; see LookBack.cpp.
  for (Term term : formula.terms())
    if (term->kind == Kind::Scan) {
      int64_t each = 0;
      for (Term source : llvm::drop_begin(term->operands))
        each += llvm::divideCeil(source->type.getIntOrFloatBitWidth(), 32);
      words = std::max(words, each * schedule.elements(term->free) / schedule.tile(term->axis()));
    }
  Term slot =
      pool.freshAxis(pool.add(pool.multiply(programs, pool.integer(words)), pool.integer(1)));
  schedule.flags = pool.addTemporary(slot->type, slot->extent());
  Formula clear{{slot}, {pool.write(schedule.flags, slot, pool.integer(0), slot)}};
  formula.notes.insert(
      "programs split a long scan, and find the totals before theirs by look-back");
  names[slot->extent()] = "flags";
  return {{clear, schedulesOf(pool, clear, target)[0]}, draft};
}

void Search::propose(const std::vector<Draft> &drafts, Term applies) {
  if (drafts.empty())
    return;
  Expr cost = Expr::real(0);
  for (const Draft &draft : drafts)
    cost =
        Expr::apply(manifest::Op::Add, {cost, costOf(pool, draft.formula, draft.schedule, target)});
  if (applies->integer() != 1)
    cost = Expr::apply(manifest::Op::Select, {exprOf(pool, applies), cost, Expr::real(INFINITY)});
  proposals.push_back({drafts, cost});
}

void Search::proposeAligned(Draft draft, Term applies) {
  std::vector<Formula> copies;
  Term pays = alignOperands(pool, draft.formula, draft.schedule, copies);
  std::vector<Draft> drafts;
  drafts.reserve(copies.size() + 1);
  for (const Formula &copy : copies)
    drafts.push_back({copy, schedulesOf(pool, copy, target)[0]});
  drafts.push_back(std::move(draft));
  if (pays->integer() != 0)
    propose(drafts, pool.both(applies, pays));
}

void Search::add(const Formula &formula, Term condition, bool onlyFirst) {
  for (const Schedule &schedule : schedulesOf(pool, formula, target)) {
    Draft draft{formula, schedule};
    hoistFactors(pool, draft.formula, schedule);
    makeOnline(pool, draft.formula, schedule);
    Term applies = condition;
    for (Term axis : schedule.assumedWhole)
      applies = pool.both(applies, fitsTile(pool, axis->extent(), schedule.tile(axis)));
    propose({draft}, applies);
    if (onlyFirst)
      break;
    if (schedule.takesCopies)
      proposeAligned(draft, applies);
    if (!schedule.split)
      continue;
    applies = pool.both(applies, isWorthSplitting(pool, draft.formula, schedule, target));
    if (applies->integer() != 0)
      propose(formula.scans(schedule.split) ? lookBack(draft) : split(draft), applies);
  }
}

bool isFixed(const Expr &cost) {
  std::vector<const Expr *> work{&cost};
  for (size_t next = 0; next < work.size(); ++next)
    for (const Expr &operand : work[next]->operands)
      work.push_back(&operand);
  return llvm::none_of(work, [](const Expr *each) {
    return each->op == manifest::Op::Dimension || each->op == manifest::Op::Argument;
  });
}

} // namespace

std::vector<Proposal> proposeCandidates(Pool &pool, const Formula &formula,
                                        const sm::Target &target, ExtentNames &names,
                                        bool onlyFirst) {
  Search search{pool, target, names};
  Formula divided = formula;
  Term isExact = splitAxes(pool, divided);
  search.add(divided, isExact, onlyFirst);
  if (isExact->integer() != 1) {
    Term isInexact = pool.map<arith::XOrIOp>({isExact, pool.boolean(true)});
    search.add(formula, isInexact, /*onlyFirst=*/true);
  }
  std::vector<Proposal> &found = search.proposals;
  // Where every extent is known, so is the best candidate.
  if (std::ranges::all_of(found, isFixed, &Proposal::cost))
    return {*std::ranges::min_element(
        found, {}, [](const Proposal &each) { return evaluate(each.cost, {}, {}); })};
  return std::move(found);
}

} // namespace tilec::fusion
