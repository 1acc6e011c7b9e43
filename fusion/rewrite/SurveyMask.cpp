//===- SurveyMask.cpp - Finds the blocks that a mask of data leaves -------===//
//
// No arithmetic on indices tells which blocks `ids[s] == ids[l]` leaves empty. But a mask
// is far cheaper than the products that it masks, and heads share it. So a kernel of its
// own finds the first and the last place that it lets through, for each tile of rows:
//
//   where(mask[s, l], scores, -inf)  =>  for l in range(first[s // 128], end[s // 128])
//
// Skips:    a mask that varies along two tiled axes of the grid, or is made by a product;
//           a loop whose bounds already come from data.
// Numerics: a skipped term cannot make the result NaN.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Assume.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Rebind.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// What must hold for any of `reductions` to gain anything, if that is data; or null.
Term maskOf(Pool &pool, ArrayRef<Term> reductions) {
  Term axis = reductions[0]->axis();
  std::vector<Term> terms =
      termsIn(reductions[0]->operands, [](Term term) { return !term->binds(); });
  for (Term select : llvm::reverse(terms)) {
    Term test = select->is<arith::SelectOp>() ? (*select)[0] : nullptr;
    if (!test || !test->reads || !test->varies(axis) || test->products || test->passes(axis) ||
        !test->scanned.empty())
      continue;
    for (bool masks : {false, true}) {
      Assumption masked(
          pool, [&](Term term) { return term == test ? pool.boolean(masks) : nullptr; }, axis);
      if (llvm::all_of(reductions, [&](Term each) { return masked.vanishes(each); }))
        return masks ? pool.map<arith::XOrIOp>({test, pool.boolean(true)}) : test;
    }
  }
  return nullptr;
}

std::optional<Formula> survey(Pool &pool, Term mask, Term axis, const Schedule &schedule,
                              Bounds &bounds) {
  using enum arith::AtomicRMWKind;
  Terms axes = mask->free, domain, images, place;
  llvm::erase(axes, axis);
  Term rows = nullptr;
  for (Term each : axes) {
    Term tile = pool.integer(schedule.tile(each));
    if (tile->integer() > 1 && std::exchange(rows, each))
      return std::nullopt;
    domain.push_back(pool.axis(pool.ceilDiv(each->extent(), tile), domain));
    images.push_back(pool.multiply(domain.back(), tile));
    place.push_back(pool.floorDiv(pool.intern({Kind::First, each->type, {each}}), tile));
  }
  Term along = pool.freshAxis(axis->extent()), within = pool.integer(0);
  if (rows) {
    within = pool.freshAxis(pool.integer(schedule.tile(rows)));
    Term &image = images[llvm::find(axes, rows) - axes.begin()];
    image = pool.add(image, within);
  }
  axes.push_back(axis);
  images.push_back(along);
  Term any = pool.reduce(ori, within, rebind(pool, mask, axes, images));
  Terms effects, shape = llvm::map_to_vector<4>(domain, [&](Term each) {
                   return each->integer() ? pool.integer(1) : each->extent();
                 });
  auto extreme = [&](arith::AtomicRMWKind kind, Term found, Term none) {
    int view = pool.addTemporary(along->type, shape);
    Term value = pool.reduce(kind, along, pool.select(any, found, none));
    effects.push_back(rebind(pool, pool.write(view, domain, value, domain), {}, {}));
    return pool.read(view, place);
  };
  bounds.low = extreme(mins, along, axis->extent());
  bounds.high = extreme(maxs, pool.add(along, pool.integer(1)), pool.integer(0));
  Formula formula(effects);
  formula.notes.insert("a kernel of its own may first find where the mask lets " +
                       spell(pool, axis->extent()) + " through");
  return formula;
}

} // namespace

std::optional<Formula> surveyMask(Pool &pool, const Formula &formula, Schedule &schedule) {
  llvm::MapVector<std::pair<Term, int>, Terms> passes;
  for (Term term : formula.terms())
    if (term->binds() && !schedule.isWhole(term->axis()))
      passes[{term->axis(), term->passes(term->axis())}].push_back(term);
  Terms grid = schedule.grid(formula);
  Formula bounded = formula;
  LoopBounds known = boundLoops(pool, bounded, schedule);
  for (const auto &[pass, reductions] : passes) {
    if (Bounds own = known.lookup(pass); own.high && (own.low->reads || own.high->reads))
      continue;
    Term mask =
        llvm::any_of(reductions, std::mem_fn(&Node::products)) ? maskOf(pool, reductions) : nullptr;
    auto isKnown = [&](Term axis) {
      return axis == pass.first || (!axis->isAbreast() && llvm::is_contained(grid, axis));
    };
    Bounds bounds;
    if (std::optional<Formula> first = mask && llvm::all_of(mask->free, isKnown)
                                           ? survey(pool, mask, pass.first, schedule, bounds)
                                           : std::nullopt) {
      schedule.surveyed[pass] = bounds;
      return first;
    }
  }
  return std::nullopt;
}

} // namespace tilec::fusion
