//===- Workload.cpp - What a program does in each of its loops ------------===//
#include "fusion/schedule/Workload.h"

#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Roughly the instructions of an elementwise term, and how many of those are special functions.
std::pair<double, double> instructionsOf(Term term) {
  if (term->type.isF64())
    return {term->name.strref().starts_with("math") || term->is<arith::DivFOp>() ? 80 : 2,
            term->is<arith::ExtFOp>()};
  if (term->is<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivUIOp, arith::RemSIOp,
               arith::RemUIOp>())
    return {(*term)[1]->integer() ? 5 : 25, 0};
  if (term->is<math::ExpOp, math::Exp2Op, math::RsqrtOp>())
    return {2, 1};
  if (term->is<arith::DivFOp>())
    return (*term)[1]->free.size() < term->free.size() ? std::pair(1.0, 0.0) : std::pair(3.0, 1.0);
  if (term->is<math::ErfOp>() && cast<DictionaryAttr>(term->attribute).contains("fastmath"))
    return {8, 1};
  if (term->is<math::LogOp, math::Log2Op, math::SqrtOp, math::TanhOp>())
    return {7, 1};
  if (term->is<math::ErfOp, math::Log1pOp, math::ExpM1Op, math::PowFOp, math::SinOp, math::CosOp,
               math::TanOp, arith::RemFOp>())
    return {16, 1};
  if (term->is<arith::TruncFOp, arith::AddFOp, arith::MulFOp, arith::NegFOp>())
    return {0.7, 0}; // These go in pairs, or fuse.
  return {term->type.isInteger(64) ? 1.5 : 1, 0};
}

/// Whether `term` makes a float of a few bits that it has read; see `Levels.cpp`.
bool convertsLevel(Term term) {
  auto isCheap = [](Term each) {
    return !each->reads || each->kind == Kind::Read ||
           each->is<arith::AndIOp, arith::ShRSIOp, arith::ShRUIOp, arith::ShLIOp, arith::ExtSIOp,
                    arith::ExtUIOp, arith::TruncIOp, arith::SubIOp, arith::SelectOp>();
  };
  return term->is<arith::SIToFPOp, arith::UIToFPOp>() && term->reads &&
         llvm::all_of(termsIn((*term)[0], [](Term each) { return each->kind == Kind::Map; }),
                      isCheap);
}

class Walker {
public:
  Walker(Pool &pool, const Schedule &schedule, Measure &measure, const Nests &nests, Workload &work)
      : pool(pool), schedule(schedule), measure(measure), work(work), nests(nests),
        grid(schedule.grid(work.formula)) {}

  void run() {
    work.loops.push_back({-1, {}, 0});
    for (Term effect : work.formula.effects) {
      if (const Nest *host = schedule.hostOf(effect, work.formula, nests)) {
        visit(effect, loopOf(0, schedule.loopsAmong(host->axes), 1));
        continue;
      }
      Terms open = llvm::filter_to_vector<4>(effect->domain(), [&](Term axis) {
        return !schedule.isWhole(axis) && !llvm::is_contained(grid, axis) && !axis->isAbreast();
      });
      work.isRight &= llvm::count_if(open, [&](Term axis) { return work.formula.scans(axis); }) < 2;
      Terms split = llvm::filter_to_vector<4>(open, std::mem_fn(&Node::part));
      int scope = split.empty() ? 0 : loopOf(0, split, 0);
      for (Term axis : effect->domain())
        scope = axis->isAbreast() ? loopOf(scope, {axis}, 0) : scope;
      for (bool scanned : {false, true})
        for (Term axis : open)
          if (!axis->part() && work.formula.scans(axis) == scanned)
            scope = loopOf(scope, {axis}, 0);
      visit(effect, scope);
    }
  }

private:
  int loopOf(int parent, const Terms &axes, int pass) {
    pass = axes[0]->part() ? 0 : pass; // A split's writes and sums share their loop.
    for (auto [number, loop] : llvm::enumerate(work.loops))
      if (loop.parent == parent && loop.axes == axes && loop.pass == pass)
        return number;
    work.loops.push_back({parent, axes, pass});
    return work.loops.size() - 1;
  }

  void add(int scope, const Terms &axes, std::pair<double, double> instructions) {
    std::vector<Workload::Arithmetic> &all = work.loops[scope].arithmetic;
    auto known = llvm::find_if(all, [&](const Workload::Arithmetic &each) {
      return std::ranges::is_permutation(each.axes, axes);
    });
    Workload::Arithmetic &sum = known == all.end() ? all.emplace_back(axes) : *known;
    sum.plain += instructions.first;
    sum.special += instructions.second;
  }

  void visit(Term term, int scope, Term product = nullptr) {
    auto varies = [&](Term axis) { return term->varies(axis); };
    while (scope && llvm::none_of(work.loops[scope].axes, varies))
      scope = work.loops[scope].parent;
    if (term->kind <= Kind::Axis || term->kind == Kind::Domain ||
        !seen.insert({term, scope}).second)
      return;
    if (Term read = product ? loadedBy(term) : term->isAccess() ? term : nullptr) {
      seen.insert({read, scope});
      return visitAccess(read, scope, product, read != term && !isLengthTest((*term)[0]));
    }
    if (term->binds())
      return visitNest(nests.of(term), scope);
    if (term->kind == Kind::Scan) {
      const Workload::Loop &loop = work.loops[scope];
      work.isRight &=
          schedule.isWhole(term->axis()) ||
          (term->axis() == schedule.lookBackAxis ? !scope
                                                 : !loop.pass && loop.axes == Terms{term->axis()});
      work.loops[scope].scans.push_back(term);
    } else if (term->kind == Kind::Map && !term->free.empty()) {
      add(scope, term->free, instructionsOf(term));
    }
    if (convertsLevel(term)) {
      for (Term source : termsIn(term, [](Term each) { return each->kind == Kind::Map; }))
        if (source->kind == Kind::Read)
          visit(source, scope);
      return;
    }
    for (Term operand : term->operands)
      visit(operand, scope);
  }

  void visitAccess(Term access, int scope, Term product, bool isMasked) {
    work.loops[scope].accesses.push_back({Reach(pool, access, measure), product, isMasked});
    for (Term operand : ArrayRef(access->operands).drop_back(access->indices().size()))
      visit(operand, scope);
    // What is affine becomes a stride.
    for (Term index : access->indices())
      visit(affineOf(pool, index).start, scope);
  }

  void visitNest(const Nest &nest, int scope) {
    Terms axes = schedule.loopsAmong(nest.axes);
    int inner = axes.empty() ? scope : loopOf(scope, axes, nest.top->passes(axes[0]));
    work.loops[inner].canSplit |=
        !axes.empty() && work.loops[inner].pass == 1 && work.formula.abreast().empty() &&
        llvm::none_of(work.formula.axes, isPartOfRagged) &&
        llvm::all_of(nest.top->free,
                     [&](Term axis) { return llvm::is_contained(work.formula.axes, axis); });
    if (Term runningMax = nest.core->runningMax())
      visit(runningMax, inner);
    if (nest.core->kind == Kind::FinalMax)
      return;
    work.loops[inner].steps.push_back(nest);
    work.loops[scope].ends.push_back(nest);
    for (Term factor : nest.core->factors())
      visit(factor, inner, nest.core->kind == Kind::Product ? nest.core : nullptr);
  }

  Pool &pool;
  const Schedule &schedule;
  Measure &measure;
  Workload &work;
  const Nests &nests;
  Terms grid;
  DenseSet<std::pair<Term, int>> seen;
};

/// Whether several passes look at the bits of a sum, as the rounds of a `topk` do. Each would make
/// it again, in a layout of its own and so in another order.
bool repeatsExactSum(const Formula &formula, const Schedule &schedule) {
  auto isRepeated = [&](Term term) {
    return term->kind == Kind::Reduce && isa<FloatType>(term->type) &&
           !llvm::is_contained({arith::AtomicRMWKind::maximumf, arith::AtomicRMWKind::minimumf},
                               term->reduction()) &&
           llvm::any_of(term->free, [&](Term axis) {
             return !schedule.isWhole(axis) && formula.passes(axis) > 1;
           });
  };
  return llvm::any_of(formula.terms(), [&](Term term) {
    return term->is<arith::BitcastOp>() && !term->nesting.empty() &&
           llvm::any_of(termsIn(term), isRepeated);
  });
}

void findGrowth(Workload::Loop &loop, Term axis, const LoopBounds &bounds) {
  auto step = llvm::find_if(loop.steps,
                            [&](const Nest &nest) { return llvm::is_contained(nest.axes, axis); });
  if (const Bounds *found = step == loop.steps.end() || !loop.pass
                                ? nullptr
                                : boundsIn(bounds, loop.axes, axis, step->top))
    for (Term end : {found->low, found->high})
      if (!end->reads && !end->free.empty()) {
        loop.growsWith = end->free;
        loop.bounded = axis;
      }
}

/// A value is made when it is first needed, and waits out each reduction before its last use.
std::vector<Workload::Held> heldBy(ArrayRef<Term> terms, ArrayRef<Term> effects,
                                   const Schedule &schedule) {
  DenseMap<Term, int> levels;
  DenseSet<std::pair<Term, int>> loopsEnded;
  int last = 0;
  for (Term term : terms) {
    int level = 0;
    for (Term operand : term->operands)
      level = std::max(level, levels.lookup(operand));
    last = std::max(last, levels[term] = level + term->binds());
    if (term->binds() && !schedule.isWhole(term->axis()))
      loopsEnded.insert({term->axis(), level + 1});
  }
  for (auto [earlier, effect] : llvm::zip(effects, effects.drop_front(!effects.empty())))
    if (effects[0]->products && !effect->products)
      levels[effect] = std::max(levels[effect], levels[earlier]);
  std::vector<Workload::Held> held(last);
  DenseMap<Term, std::pair<int, int>> uses;
  for (Term term : llvm::reverse(terms)) {
    auto [first, latest] = uses.lookup_or(term, {levels[term], 0});
    int time = term->binds() ? levels[term] - 1 : first;
    for (Term operand : term->operands) {
      auto &span = uses.try_emplace(operand, time, time).first->second;
      span = {std::min(span.first, time), std::max(span.second, time)};
    }
    if (!term->reads || term->free.empty())
      continue;
    // `ptxas` starts a read before the reductions that precede it, even one that then spills.
    if (term->kind == Kind::Read && loopsEnded.empty() &&
        2 * schedule.elements(term->free) > sm::registersPerBlock)
      first = 0;
    // What varies along a loop is made again in the next one.
    for (int level = first; level < latest; ++level)
      if (llvm::none_of(term->free,
                        [&](Term axis) { return loopsEnded.contains({axis, level + 1}); }))
        held[level].emplace_back(term->free, static_cast<double>(bytesOf(term)) / 4);
  }
  return held;
}

} // namespace

bool Workload::Loop::borrows(Term read, const Schedule &schedule) const {
  return llvm::any_of(accesses, [&](const Access &other) {
    Term wider = other.reach.access;
    return other.product && startsRowsOf(read, wider) && schedule.isWhole(read->indices().back()) &&
           !schedule.isPartial(read->indices().back()) && schedule.isWhole(wider->indices().back());
  });
}

std::vector<Terms> shapesOf(ArrayRef<Term> terms, const Nests &nests) {
  std::vector<Terms> shapes;
  for (Term term : terms) {
    // What is reduced fills its axis, even if it is the same all along it.
    Terms shape = term->binds() ? nests.of(term).top->free : term->free;
    if (term->binds() && nests.of(term).core->kind == Kind::Reduce)
      shape.append(nests.of(term).axes);
    auto covers = [](const Terms &a, const Terms &b) {
      return llvm::all_of(b, [&](Term axis) { return llvm::is_contained(a, axis); });
    };
    if (llvm::any_of(shapes, [&](const Terms &known) { return covers(known, shape); }))
      continue;
    std::erase_if(shapes, [&](const Terms &known) { return covers(shape, known); });
    shapes.push_back(shape);
  }
  return shapes;
}

Workload::Workload(Pool &pool, Formula given, const Schedule &schedule, Measure &measure)
    : formula(std::move(given)) {
  Nests nests(formula);
  isRight = !racesInLoops(pool, formula, [&](Term axis) { return schedule.isWhole(axis); }) &&
            !repeatsExactSum(formula, schedule);
  Walker(pool, schedule, measure, nests, *this).run();
  Formula bounded = formula;
  LoopBounds bounds = loops.size() > 1 ? boundLoops(pool, bounded, schedule) : LoopBounds();
  for (Loop &loop : llvm::drop_begin(loops))
    for (Term axis : loop.axes)
      findGrowth(loop, axis, bounds);
  std::vector<Term> terms = formula.terms();
  shapes = shapesOf(terms, nests);
  held = heldBy(terms, formula.effects, schedule);
}

} // namespace tilec::fusion
