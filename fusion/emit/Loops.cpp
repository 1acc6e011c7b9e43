//===- Loops.cpp - Reductions and scans, and the loops that carry them ----===//
//
// Along a whole axis a reduction is one op, on a tile that its row's other users
// share, so the row is read once. Otherwise it joins a loop with every reduction
// that makes the same pass along the same axis.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"
#include "fusion/emit/KernelEmitter.h"
#include "fusion/rewrite/Factors.h"
#include "fusion/schedule/Reach.h"
#include "support/StableSort.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A running maximum stays where it is until a score is this far above it, which is a factor of
/// 256.
constexpr double runningMaxSlack = 8 * std::numbers::ln2;

} // namespace

KernelEmitter::Scope &KernelEmitter::homeOf(Term term, Scope &scope) {
  Scope *home = &scope;
  while (home->parent && llvm::none_of(home->axes, [&](Term axis) { return term->varies(axis); }))
    home = home->parent;
  return *home;
}

/// The first place, which is that of a tile, and the end.
std::pair<Value, Value> KernelEmitter::rangeOf(Term axis, const Bounds *narrower, Scope &outer) {
  Value step = b.integer(schedule.tile(axis)), low = b.integer(0);
  Value high = interface.extent(axis->extent());
  if (!narrower)
    return {low, high};
  auto within = [&](Term bound) {
    Value positive = b.createOrFold<arith::MaxSIOp>(emit(bound, outer).value, b.integer(0));
    return b.createOrFold<arith::MinSIOp>(positive, high);
  };
  if (!narrower->low->integer() || narrower->low->integer() > 0)
    low = arith::MulIOp::create(b, arith::DivUIOp::create(b, within(narrower->low), step), step);
  return {low, within(narrower->high)};
}

ValueRange KernelEmitter::loop(const Terms &axes, Term reduction, Scope &outer,
                               function_ref<void(Scope &)> fill) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(outer.block);
  Term axis = axes[0];
  bool isFlattened = axes.size() > 1;
  SmallVector<Value> counts, divisors, lows;
  for (Term each : isFlattened ? axes : Terms()) {
    const Bounds *narrower = boundsIn(bounds, axes, each, reduction);
    auto [low, high] = narrower ? rangeOf(each, narrower, outer)
                                : std::pair(Value(), interface.extent(each->extent()));
    if (narrower)
      high = arith::MaxSIOp::create(b, arith::SubIOp::create(b, high, low), b.integer(0));
    lows.push_back(low);
    counts.push_back(b.createOrFold<arith::CeilDivUIOp>(high, b.integer(schedule.tile(each))));
    // Loads that are fetched ahead divide by it even if the loop is empty.
    divisors.push_back(b.createOrFold<arith::MaxSIOp>(counts.back(), b.integer(1)));
  }
  auto body = std::make_unique<Block>();
  Scope scope(&outer, axes, body.get());
  scope.starts.assign(axes.size(), scope.block->addArgument(axis->type, b.getLoc()));
  b.setInsertionPointToEnd(scope.block);
  // A division in 64 bits is a call, which holds the products up. No tensor has 2^32 such tiles.
  bool isShort = isFlattened && reduction && reduction->products && schedule.elements(axes) >= 32;
  auto narrow = [&](Value count) {
    return isShort ? b.createOrFold<arith::TruncIOp>(b.getI32Type(), count) : count;
  };
  Value rest = narrow(scope.starts[0]);
  for (size_t place : llvm::reverse(llvm::seq(counts.size()))) {
    Value block = place ? b.createOrFold<arith::RemUIOp>(rest, narrow(divisors[place])) : rest;
    block = isShort ? b.createOrFold<arith::ExtUIOp>(axis->type, block) : block;
    scope.starts[place] =
        b.createOrFold<arith::MulIOp>(block, b.integer(schedule.tile(axes[place])));
    if (lows[place])
      scope.starts[place] = b.createOrFold<arith::AddIOp>(lows[place], scope.starts[place]);
    rest = place ? b.createOrFold<arith::DivUIOp>(rest, narrow(divisors[place])) : rest;
  }
  fill(scope);
  scf::YieldOp::create(b, scope.nexts);

  b.setInsertionPointToEnd(outer.block);
  Value step = b.integer(isFlattened ? 1 : schedule.tile(axis));
  auto [low, high] = isFlattened ? std::pair(b.integer(0), counts[0])
                                 : rangeOf(axis, boundsIn(bounds, axes, axis, reduction), outer);
  for (Value count : llvm::drop_begin(counts, isFlattened))
    high = b.createOrFold<arith::MulIOp>(high, count);
  if (const Term *split = llvm::find_if(axes, std::mem_fn(&Node::part)); split != axes.end()) {
    Term part = (*split)->part();
    Value all = arith::MaxSIOp::create(b, arith::SubIOp::create(b, high, low), b.integer(0));
    Value count = schedule.splitCount ? emit(schedule.splitCount, outer).value
                                      : interface.extent(part->extent());
    Value each =
        arith::CeilDivUIOp::create(b, b.createOrFold<arith::CeilDivUIOp>(all, step), count);
    Value length = arith::MulIOp::create(b, each, step);
    Value place =
        schedule.splitPlace ? emit(schedule.splitPlace, outer).value : startOf(part, outer);
    low = arith::AddIOp::create(b, low, arith::MulIOp::create(b, place, length));
    high = arith::MinSIOp::create(b, high, arith::AddIOp::create(b, low, length));
  }
  auto made = scf::ForOp::create(b, low, high, step, scope.firsts);
  made.getRegion().getBlocks().clear();
  made.getRegion().push_back(body.release());
  return made.getResults();
}

Tile KernelEmitter::carry(Scope &scope, Term first, const Terms &axes) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(scope.parent->block);
  Tile start = first->kind == Kind::Constant ? b.constant(first) : emit(first, *scope.parent);
  scope.firsts.push_back(b.spread(start, axes));
  scope.nexts.push_back(scope.block->addArgument(scope.firsts.back().getType(), b.getLoc()));
  return {scope.nexts.back(), axes};
}

Tile KernelEmitter::buildRunningMax(Term runningMax, Scope &scope) {
  const llvm::fltSemantics &format = cast<FloatType>(runningMax->type).getFloatSemantics();
  double largest = APFloat::getLargest(format).convertToDouble();
  Tile top =
      b.reduce(arith::AtomicRMWKind::maximumf, emit((*runningMax)[1], scope), runningMax->axis());
  // What ends a split reduction has a schedule of its own, which may hold the axis in one tile.
  bool isLoop = !schedule.isWhole(runningMax->axis());
  Term lowest = pool.real(runningMax->type, -largest);
  Tile old = isLoop ? carry(scope, lowest, top.axes) : b.constant(lowest);
  Term slack =
      pool.map<arith::DivFOp>({pool.real(runningMax->type, runningMaxSlack), (*runningMax)[2]});
  Tile limit = b.map<arith::AddFOp>({old, emit(slack, scope)});
  Tile grows = b.map<arith::CmpFOp>({top, limit}, arith::CmpFPredicate::OGT);
  Tile finite = b.map<arith::MinimumFOp>({top, b.constant(pool.real(runningMax->type, largest))});
  Tile now = b.map<arith::SelectOp>({grows, finite, old});
  if (!isLoop)
    return now;
  scope.nexts.back() = now.value;
  Tile fall = b.map<arith::SubFOp>({old, now});
  if ((*runningMax)[2]->real() != 1.0)
    fall = b.map<arith::MulFOp>({fall, emit((*runningMax)[2], scope)});
  scope.runningMaxima[runningMax] = {scope.nexts.size() - 1, b.map<math::ExpOp>(fall)};
  return now;
}

Tile KernelEmitter::multiply(const Nest &nest, ArrayRef<Tile> factors, TileBuilder::Addend addend) {
  bool swaps = schedule.swaps(nest.core);
  return b.product(factors[swaps], factors[!swaps], nest.axes, nest.core->attribute, addend);
}

/// Adds this iteration's part of `nest` to a new carried value, and gives that one's next
/// value.
Tile KernelEmitter::accumulate(const Nest &nest, Scope &scope) {
  Term reduction = nest.core, runningMax = reduction->runningMax();
  arith::AtomicRMWKind kind = reduction->reduction();
  SmallVector<Tile> factors = emitAll(reduction->factors(), scope);
  auto soFar = [&](const Terms &axes) -> Value {
    Tile total = carry(scope, nest.start ? nest.start : pool.identity(kind, reduction->type), axes);
    if (!runningMax)
      return total.value;
    Tile factor = scope.runningMaxima[runningMax].second;
    Value scale = b.spread(factor, axes), sum = total.value;
    bool clears = sumMayOverflow(reduction);
    if (axes.size() > factor.axes.size() && reduction->type.isF32())
      return tile::RescaleOp::create(b, sum.getType(), sum, scale, clears);
    if (clears) {
      Value zero = b.spread(b.constant(pool.zero(reduction->type)), axes);
      Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, scale, zero);
      sum = arith::SelectOp::create(b, isZero, zero, sum);
    }
    return arith::MulFOp::create(b, sum, scale, arith::FastMathFlags::contract);
  };
  if (reduction->kind == Kind::Product && runningMax)
    return multiply(nest, factors,
                    [&](const Terms &axes, ArrayRef<int64_t>) { return soFar(axes); });
  // Sums that nothing else looks at stay a matrix, so that one product follows on from the last.
  if (reduction->kind == Kind::Product)
    return multiply(nest, factors, [&](const Terms &axes, ArrayRef<int64_t> matrix) {
      Value total = soFar(axes);
      if (!axes.empty()) {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToEnd(scope.parent->block);
        scope.firsts.back() = b.reshape(scope.firsts.back(), matrix);
        total.setType(scope.firsts.back().getType());
      }
      return total;
    });

  // Threads keep their own totals until the loop ends, if products do not need the registers, and
  // unless those are wide or a running maximum combines them on each iteration anyway.
  bool isOnline = llvm::any_of(terms, [&](Term term) {
    return term->kind == Kind::RunningMax && (*term)[1] == (*reduction)[1];
  });
  Tile part = factors[0];
  if (isOnline || formula.hasProducts() || (reduction->isSum() && reduction->type.isF64())) {
    part = b.reduce(kind, part, nest.axes);
  } else {
    for (Term axis : nest.axes)
      part.axes = b.with(part.axes, axis);
    part.value = b.spread(factors[0], part.axes);
  }
  return {arith::getReductionOp(kind, b, b.getLoc(), soFar(part.axes), part.value), part.axes};
}

/// A product runs until its result is needed, so those that wait for no other start together. Their
/// results then give up their registers to the operands of `sums`, before any of those holds one.
void KernelEmitter::startProducts(ArrayRef<const Nest *> sums, Scope &scope) {
  SetVector<Term> products;
  DenseSet<Term> seen;
  std::function<void(Term)> visit = [&](Term term) {
    if (!term->products || !seen.insert(term).second)
      return;
    if (!term->binds())
      llvm::for_each(term->operands, visit);
    else if (term->products == 1 && schedule.loopsAmong(nests.of(term).axes).empty())
      products.insert(term);
  };
  for (const Nest *sum : sums)
    if (sum->core->kind == Kind::Product)
      llvm::for_each(sum->core->factors(), visit);
  if (products.size() < 2 || llvm::any_of(products, [](Term each) {
        return !takesTensorCores(each) || (*each)[1]->type.isFloat(8);
      }))
    return;
  emitAll(products.getArrayRef(), scope);
  if (llvm::none_of(sums, [](const Nest *sum) { return sum->core->runningMax(); }))
    for (const Nest *sum : llvm::reverse(sums))
      emitAll(sum->core->factors(), scope);
}

void KernelEmitter::buildLoop(const Terms &axes, Term reduction, const Terms &writes,
                              Scope &outer) {
  auto isAtHand = [&](Term each) { return outer.along(each) || !isLooped(each); };
  // This loop may be for the sake of another, whose results it then cannot use.
  auto mustWait = [&](Term term) {
    return term != reduction && !unfinished.empty() &&
           llvm::any_of(termsIn(term), [&](Term each) { return unfinished.contains(each); });
  };
  auto passOf = [&](Term axis) { return reduction ? reduction->passes(axis) : 1; };
  SmallVector<const Nest *> siblings;
  for (const Nest &nest : nests.all)
    if (Term top = nest.top;
        std::ranges::is_permutation(schedule.loopsAmong(nest.axes), axes) &&
        llvm::all_of(axes, [&](Term axis) { return top->passes(axis) == passOf(axis); }) &&
        llvm::all_of(top->free, isAtHand) && &homeOf(top, outer) == &outer &&
        !outer.tiles.contains(top) && !mustWait(top))
      siblings.push_back(&nest);
  // What only counts a mask goes just before the product that applies it, so that no branch of an
  // exponential comes between them.
  stableSort(siblings, [](const Nest *x, const Nest *y) {
    auto rank = [](Term core) {
      return core->kind == Kind::Product ? 2 + core->depth : core->type.isInteger(1);
    };
    return rank(x->core) < rank(y->core);
  });
  for (const Nest *nest : siblings)
    unfinished.insert(nest->top);
  SmallVector<std::pair<size_t, Terms>> places;
  ValueRange results = loop(axes, reduction, outer, [&](Scope &scope) {
    bool accumulates = reduction && !writes.empty();
    if (!accumulates)
      emitEffects(writes, scope);
    startProducts(siblings, scope);
    for (const Nest *nest : siblings) {
      Term term = nest->core;
      // The products after a share run under its store, but it needs registers meanwhile.
      bool hasRoom = schedule.elements(schedule.rows) * schedule.elements(axes) <= 128 * 64;
      if (accumulates && (hasRoom || nest == siblings.back()))
        emit(writes[0]->value(), scope);
      b.setLoc(term->location);
      if (term->kind == Kind::FinalMax) {
        Terms rows = emit(term->runningMax(), scope).axes;
        places.emplace_back(scope.runningMaxima[term->runningMax()].first, rows);
        continue;
      }
      Tile next = accumulate(*nest, scope);
      scope.nexts.back() = next.value;
      places.emplace_back(scope.nexts.size() - 1, next.axes);
    }
    if (accumulates)
      emitEffects(writes, scope);
  });
  for (auto [nest, place] : llvm::zip(siblings, places)) {
    unfinished.erase(nest->top);
    Terms left = llvm::filter_to_vector<4>(
        nest->axes, [&](Term axis) { return llvm::is_contained(place.second, axis); });
    Value total =
        b.reshape(results[place.first], tile::shapeOf(b.typeOf(place.second, nest->top->type)));
    outer.tiles[nest->top] = b.reduce(nest->top->reduction(), {total, place.second}, left);
  }
}

Tile KernelEmitter::buildReduction(Term reduction, Scope &scope) {
  const Nest &nest = nests.of(reduction);
  if (Terms axes = schedule.loopsAmong(nest.axes); !axes.empty()) {
    buildLoop(axes, reduction, {}, scope);
    return scope.tiles.at(reduction);
  }
  if (reduction->kind == Kind::FinalMax)
    return emit(reduction->runningMax(), scope);
  SmallVector<Tile> factors = emitAll(nest.core->factors(), scope);
  if (nest.core->kind == Kind::Reduce)
    return b.reduce(reduction->reduction(), factors[0], nest.axes);
  return multiply(nest, factors, [&](const Terms &axes, ArrayRef<int64_t>) {
    return b.spread(b.constant(pool.zero(reduction->type)), axes);
  });
}

Tile KernelEmitter::buildScan(Term term, Scope &scope) {
  auto scan = cast<tile::ScanOp>(term->op);
  Term axis = term->axis();
  SmallVector<Tile> sources = emitAll(ArrayRef(term->operands).drop_front(), scope);
  Terms axes = b.with(TileBuilder::unite(sources), axis), rows = axes;
  llvm::erase(rows, axis);
  int along = llvm::find(axes, axis) - axes.begin();
  auto values = llvm::map_to_vector(sources, [&](const Tile &t) { return b.spread(t, axes); });
  if (rows != axes)
    values = tile::scanLike(b, scan, values, along).getResults();

  if (!schedule.isWhole(axis)) {
    auto last = llvm::map_to_vector(axes, [&](Term each) -> Value {
      if (each == axis)
        return b.integer(schedule.tile(axis) - 1);
      return tile::IotaOp::create(b, b.typeOf(rows, axis->type),
                                  llvm::find(rows, each) - rows.begin());
    });
    auto totals = [&] {
      return llvm::map_to_vector(values, [&](Value value) -> Value {
        Type type = b.typeOf(rows, getElementTypeOrSelf(value));
        return rows == axes ? value : tile::GatherOp::create(b, type, value, last);
      });
    };
    SmallVector<Value> before;
    if (isLooped(axis))
      for (Value value : values)
        before.push_back(carry(scope, pool.zero(getElementTypeOrSelf(value)), rows).value);
    else
      before = lookBack(scan, totals());
    for (Value &each : before)
      each = b.spread({each, rows}, axes);
    Tile isLater{
        arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, startOf(axis, scope), b.integer(0))};
    for (auto [value, whole] : llvm::zip(values, tile::combine(b, scan, before, values)))
      value = arith::SelectOp::create(b, b.spread(isLater, axes), whole, value);
    if (isLooped(axis))
      llvm::copy(totals(), scope.nexts.end() - values.size());
  }
  for (auto [index, value] : llvm::enumerate(values)) {
    Node result{Kind::Scan, getElementTypeOrSelf(value), term->operands, static_cast<int>(index)};
    result.op = scan;
    scope.tiles[pool.intern(result)] = {value, axes};
  }
  return scope.tiles.at(term);
}

} // namespace tilec::fusion
