//===- Planner.cpp - From one formula to the candidates for running it ----===//
#include "fusion/Planner.h"

#include "fusion/emit/KernelEmitter.h"
#include "fusion/terms/Sizes.h"
#include "fusion/tiling/Tiling.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::fusion {

using manifest::Expr;

/// A long row that is not whole vectors also needs room to be skewed; see SkewRows.cpp.
static Term fitsTile(Pool &pool, Term extent, int64_t tile) {
  Term needed = extent;
  if (tile > sm::longestRowInABlock) {
    Term vectors = pool.floorDiv(extent, pool.integer(8));
    Term isOdd = pool.less(pool.multiply(vectors, pool.integer(8)), extent);
    needed = pool.select(isOdd, pool.add(extent, pool.integer(sm::lineBytes)), extent);
  }
  return pool.both(pool.less(pool.integer(0), extent), pool.less(needed, pool.integer(tile + 1)));
}

/// The kernels that make `draft`'s passes along its split axis in splits, and the one that ends it.
std::vector<Planner::Draft> Planner::split(Draft draft) {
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
std::vector<Planner::Draft> Planner::lookBack(Draft draft) {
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

void Planner::addChoices(const Formula &formula, Term condition, std::vector<Choice> &choices,
                         bool onlyFirst) {
  auto choose = [&](const std::vector<Draft> &drafts, Term applies) {
    Expr cost = Expr::real(0);
    for (const Draft &draft : drafts)
      cost = Expr::apply(manifest::Op::Add,
                         {cost, costOf(pool, draft.formula, draft.schedule, target)});
    if (applies->integer() != 1)
      cost = Expr::apply(manifest::Op::Select, {exprOf(pool, applies), cost, Expr::real(INFINITY)});
    if (!drafts.empty())
      choices.push_back({drafts, cost});
  };
  for (const Schedule &schedule : schedulesOf(pool, formula, target)) {
    Draft draft{formula, schedule};
    hoistFactors(pool, draft.formula, schedule);
    makeOnline(pool, draft.formula, schedule);
    Term applies = condition;
    for (Term axis : schedule.assumedWhole)
      applies = pool.both(applies, fitsTile(pool, axis->extent(), schedule.tile(axis)));
    choose({draft}, applies);
    if (onlyFirst)
      break;
    if (schedule.takesCopies) {
      Draft aligned = draft;
      std::vector<Formula> copies;
      std::vector<Draft> drafts;
      Term pays = alignOperands(pool, aligned.formula, schedule, copies);
      drafts.reserve(copies.size() + 1);
      for (const Formula &copy : copies)
        drafts.push_back({copy, schedulesOf(pool, copy, target)[0]});
      drafts.push_back(aligned);
      if (pays->integer() != 0)
        choose(drafts, pool.both(applies, pays));
    }
    if (!schedule.split)
      continue;
    applies = pool.both(applies, isWorthSplitting(pool, draft.formula, schedule, target));
    if (applies->integer() != 0)
      choose(formula.scans(schedule.split) ? lookBack(draft) : split(draft), applies);
  }
}

manifest::Launch Planner::emit(Draft &draft) {
  formViews(pool, draft.formula);
  padEdges(pool, draft.formula, draft.schedule);
  LoopBounds bounds = boundLoops(pool, draft.formula, draft.schedule);
  Derived derived = KernelEmitter(pool, draft.formula, draft.schedule, bounds).run();
  IRRewriter rewriter(pool.builder.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *derived.kernel.module);
  derived.kernel.hints = hints;
  derived.launch.kernel = add(std::move(derived.kernel));
  return derived.launch;
}

int Planner::add(tile::EntryModule kernel) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.module->print(stream, OpPrintingFlags().printGenericOpForm().assumeVerified());
  kernel.module->walk([&](tile::AssertOp check) { // It reports its own line.
    stream << Location(check.getLoc()->findInstanceOf<FileLineColLoc>());
  });
  auto passedAlike = [](const manifest::Argument &a, const manifest::Argument &b) {
    return a.mode == b.mode && a.type == b.type;
  };
  for (int place : byText[text])
    if (const tile::EntryModule &known = kernels[place];
        known.signature.grid == kernel.signature.grid && known.hints == kernel.hints &&
        (kernel.signature.name.empty()
             ? llvm::equal(known.signature.arguments, kernel.signature.arguments, passedAlike)
             : known.signature.arguments == kernel.signature.arguments &&
                   known.signature.assertions == kernel.signature.assertions))
      return place;
  byText[text].push_back(kernels.size());
  std::string &name = kernel.signature.name;
  auto isTaken = [&](const std::string &wanted) {
    return llvm::any_of(kernels, [&](const auto &each) { return each.signature.name == wanted; });
  };
  std::string stem = name.empty() ? pool.signature.name : name;
  for (size_t number = kernels.size(); name.empty() || isTaken(name); ++number)
    name = stem + "_" + std::to_string(number);
  (*kernel.module->getOps<func::FuncOp>().begin()).setName(name);
  kernels.push_back(std::move(kernel));
  return kernels.size() - 1;
}

std::string Planner::describe(const Draft &draft, int kernel) const {
  const auto &[formula, schedule] = draft;
  auto tiled = [&](Term axis) {
    std::string text = names.lookup_or(axis->extent(), spell(pool, axis->extent()));
    return schedule.tile(axis) > 1 ? llvm::formatv("{0} by {1}", text, schedule.tile(axis)).str()
                                   : text;
  };
  SmallVector<std::string> grid, loops, held;
  for (Term axis : schedule.grid(formula))
    grid.push_back(tiled(axis));
  for (Term axis : llvm::make_first_range(schedule.tiles))
    if (llvm::is_contained(schedule.assumedWhole, axis))
      held.push_back(
          llvm::formatv("{0} up to {1}", spell(pool, axis->extent()), schedule.tile(axis)));
  for (Term term : formula.terms())
    if (term->kind == Kind::Axis && !schedule.isWhole(term) && formula.isSerial(term) &&
        term != schedule.lookBackAxis)
      loops.push_back(tiled(term));
  std::string text = kernels[kernel].signature.name + ": ";
  text += grid.empty() ? "one program" : "grid " + llvm::join(grid, ", ");
  text += loops.empty() ? "" : "; loops " + llvm::join(loops, ", ");
  return text + (held.empty() ? "" : "; holds " + llvm::join(held, ", "));
}

Explained Planner::plan(const Formula &formula, int line, bool onlyFirst) {
  std::vector<Choice> choices;
  Formula divided = formula;
  Term isExact = splitAxes(pool, divided);
  addChoices(divided, isExact, choices, onlyFirst);
  if (isExact->integer() != 1) {
    Term isInexact = pool.map<arith::XOrIOp>({isExact, pool.boolean(true)});
    addChoices(formula, isInexact, choices, /*onlyFirst=*/true);
  }

  // Where every extent is known, so is the best candidate.
  auto isFixed = [](const Choice &choice) {
    std::vector<const Expr *> work{&choice.cost};
    for (size_t next = 0; next < work.size(); ++next)
      for (const Expr &operand : work[next]->operands)
        work.push_back(&operand);
    return llvm::none_of(work, [](const Expr *each) {
      return each->op == manifest::Op::Dimension || each->op == manifest::Op::Argument;
    });
  };
  if (llvm::all_of(choices, isFixed))
    choices = {*llvm::min_element(choices, [](const Choice &a, const Choice &b) {
      return evaluate(a.cost, {}, {}) < evaluate(b.cost, {}, {});
    })};

  Explained explained;
  for (Choice &choice : choices) {
    manifest::Candidate &candidate =
        explained.step.emplace_back(choices.size() == 1 ? Expr::real(0) : choice.cost);
    SmallVector<std::string> texts;
    for (Draft &draft : choice.drafts) {
      candidate.launches.push_back(emit(draft));
      candidate.launches.back().line = line;
      texts.push_back(describe(draft, candidate.launches.back().kernel));
      explained.notes.merge(draft.formula.notes);
    }
    explained.candidates.push_back(llvm::join(texts, "\n     then "));
  }
  return explained;
}

} // namespace tilec::fusion
