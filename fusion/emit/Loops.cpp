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
  while (home->parent && !term->varies(home->axis))
    home = home->parent;
  return *home;
}

ValueRange KernelEmitter::loop(Term axis, int pass, Scope &outer,
                               function_ref<void(Scope &)> fill) {
  OpBuilder::InsertionGuard guard(b);
  auto body = std::make_unique<Block>();
  Scope scope(&outer, axis, body.get());
  scope.block->addArgument(axis->type, b.getLoc());
  b.setInsertionPointToEnd(scope.block);
  fill(scope);
  scf::YieldOp::create(b, scope.nexts);

  b.setInsertionPointToEnd(outer.block);
  Value step = b.integer(schedule.tile(axis)), low = b.integer(0);
  Value high = interface.extent(axis->extent());
  if (auto found = bounds.find({axis, pass}); found != bounds.end()) {
    auto within = [&](Term bound) {
      Value positive = b.createOrFold<arith::MaxSIOp>(emit(bound, outer).value, b.integer(0));
      return b.createOrFold<arith::MinSIOp>(positive, high);
    };
    if (!found->second.low->integer() || found->second.low->integer() > 0)
      low = arith::MulIOp::create(b, arith::DivUIOp::create(b, within(found->second.low), step),
                                  step);
    high = within(found->second.high);
  }
  if (Term part = axis->part()) {
    Value all = arith::MaxSIOp::create(b, arith::SubIOp::create(b, high, low), b.integer(0));
    Value round = arith::MulIOp::create(b, interface.extent(part->extent()), step);
    Value length = arith::MulIOp::create(b, arith::CeilDivUIOp::create(b, all, round), step);
    low = arith::AddIOp::create(b, low, arith::MulIOp::create(b, startOf(part, outer), length));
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
  scope.firsts.push_back(b.spread(b.constant(first), axes));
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

/// Adds this iteration's part of `reduction` to a new carried value, and gives that one's next
/// value.
Tile KernelEmitter::accumulate(Term reduction, Scope &scope) {
  Term axis = reduction->axis(), runningMax = reduction->runningMax();
  arith::AtomicRMWKind kind = reduction->reduction();
  SmallVector<Tile> factors = emitAll(reduction->factors(), scope);
  auto soFar = [&](const Terms &axes) -> Value {
    Tile total = carry(scope, pool.identity(kind, reduction->type), axes);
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
  if (reduction->kind == Kind::Product)
    return b.product(factors[0], factors[1], axis, reduction->attribute, soFar);

  // Threads keep their own totals until the loop ends, if products do not need the registers, and
  // unless a running maximum combines them on each iteration anyway.
  bool isOnline = llvm::any_of(terms, [&](Term term) {
    return term->kind == Kind::RunningMax && (*term)[1] == (*reduction)[1];
  });
  bool multiplies = llvm::any_of(formula.effects, [](Term effect) { return effect->products; });
  Tile part = isOnline || multiplies ? b.reduce(kind, factors[0], axis) : factors[0];
  part.axes = isOnline || multiplies ? part.axes : b.with(part.axes, axis);
  Value addend = isOnline || multiplies ? part.value : b.spread(factors[0], part.axes);
  return {arith::getReductionOp(kind, b, b.getLoc(), soFar(part.axes), addend), part.axes};
}

void KernelEmitter::buildLoopOf(Term reduction, Scope &outer) {
  Term axis = reduction->axis();
  auto isAtHand = [&](Term each) {
    Scope *scope = &outer;
    while (scope && scope->axis != each)
      scope = scope->parent;
    return scope || !isLooped(each);
  };
  // This loop may be for the sake of another, whose results it then cannot use.
  auto mustWait = [&](Term term) {
    return term != reduction && !unfinished.empty() &&
           llvm::any_of(termsIn(term), [&](Term each) { return unfinished.contains(each); });
  };
  Terms siblings;
  for (Term term : terms)
    if (term->binds() && term->axis() == axis && term->passes(axis) == reduction->passes(axis) &&
        llvm::all_of(term->free, isAtHand) && &homeOf(term, outer) == &outer &&
        !outer.tiles.contains(term) && !mustWait(term))
      siblings.push_back(term);
  unfinished.insert_range(siblings);
  SmallVector<std::pair<size_t, Terms>> places;
  ValueRange results = loop(axis, reduction->passes(axis), outer, [&](Scope &scope) {
    for (Term term : siblings) {
      b.setLoc(term->location);
      if (term->kind == Kind::FinalMax) {
        Terms axes = emit(term->runningMax(), scope).axes;
        places.emplace_back(scope.runningMaxima[term->runningMax()].first, axes);
        continue;
      }
      Tile next = accumulate(term, scope);
      scope.nexts.back() = next.value;
      places.emplace_back(scope.nexts.size() - 1, next.axes);
    }
  });
  for (auto [term, place] : llvm::zip(siblings, places)) {
    unfinished.erase(term);
    Tile total{results[place.first], place.second};
    outer.tiles[term] =
        llvm::is_contained(total.axes, axis) ? b.reduce(term->reduction(), total, axis) : total;
  }
}

Tile KernelEmitter::buildReduction(Term reduction, Scope &scope) {
  Term axis = reduction->axis();
  if (!schedule.isWhole(axis)) {
    buildLoopOf(reduction, scope);
    return scope.tiles.at(reduction);
  }
  if (reduction->kind == Kind::FinalMax)
    return emit(reduction->runningMax(), scope);
  SmallVector<Tile> factors = emitAll(reduction->factors(), scope);
  if (reduction->kind == Kind::Reduce)
    return b.reduce(reduction->reduction(), factors[0], axis);
  return b.product(factors[0], factors[1], axis, reduction->attribute, [&](const Terms &axes) {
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
