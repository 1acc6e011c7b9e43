//===- KernelEmitter.cpp - The grid and elementwise terms -----------------===//
#include "fusion/emit/KernelEmitter.h"

#include "dialects/sm/WgmmaPlan.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Simplify.h"
#include "support/StableSort.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::fusion {

KernelEmitter::KernelEmitter(Pool &pool, const Formula &formula, const Schedule &schedule,
                             const LoopBounds &bounds)
    : pool(pool), formula(formula), schedule(schedule), bounds(bounds), terms(formula.terms()),
      nests(formula), grid(schedule.grid(formula)), order(formula.axes),
      interface(pool, formula.effects[0]->location), b(formula.effects[0]->location, schedule) {
  for (Term term : llvm::reverse(terms))
    if (term->binds() && !llvm::is_contained(order, term->axis()))
      order.push_back(term->axis());
  order = b.bySides(order);
}

Derived KernelEmitter::run() {
  Scope top(nullptr, {}, &interface.entry());
  b.setInsertionPointToEnd(top.block);
  emitGrid();
  Value hasWork = emitHasWork(top);
  auto guarded = std::make_unique<mlir::Block>();
  if (hasWork)
    b.setInsertionPointToEnd(top.block = guarded.get());
  // Where several effects share what one of them overwrites, there are no loops.
  if (formula.effects.size() > 1) {
    llvm::SmallDenseSet<int> written = pool.tensorsIn(formula.effects, Kind::Write);
    for (Term term : terms)
      if (term->kind == Kind::Read && written.contains(pool.tensorOf(term)))
        emit(term, top);
  }
  Terms effects;
  for (Term effect : formula.effects)
    if (const Nest *host = schedule.hostOf(effect, formula, nests))
      buildLoop(schedule.loopsAmong(host->axes), host->top, {effect}, top);
    else
      effects.push_back(effect);
  abreastBlock ? emitAbreast(top) : emitEffects(effects, top);
  if (hasWork) {
    b.setInsertionPointToEnd(top.block);
    scf::YieldOp::create(b);
    b.setInsertionPointToEnd(&interface.entry());
    Region &arm = scf::IfOp::create(b, hasWork, /*withElseRegion=*/false).getThenRegion();
    arm.getBlocks().clear();
    arm.push_back(guarded.release());
  }
  return interface.finish();
}

/// Whether the program's tile starts within the length of its round; or null, if all do.
Value KernelEmitter::emitHasWork(Scope &top) {
  Value all;
  for (Term axis : formula.axes) {
    Term length =
        isLooped(axis) || formula.isPrivate(axis) ? nullptr : lengthIn(formula.effects, axis);
    if (!length || length->free.empty() || llvm::any_of(length->free, [&](Term each) {
          return !isRound(each) || schedule.tile(each) > 1 || isLooped(each);
        }))
      continue;
    Value own = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, startOf(axis, top),
                                      emit(length, top).value);
    all = all ? arith::AndIOp::create(b, all, own) : own;
    if (schedule.tile(axis) == 1)
      passed.push_back(pool.less(axis, length));
  }
  return all;
}

/// Where loops grow along `axis` and their blocks do not divide its tile, the tile that is partly
/// empty should be the first. It then starts below 0, where every write must be outside its view.
bool KernelEmitter::endsOnTile(Term axis) const {
  int64_t tile = schedule.tile(axis);
  auto grows = [&](const auto &loop) {
    return loop.second.growsWith == axis && loop.second.low->integer() &&
           tile % schedule.tile(loop.first.first);
  };
  auto isBounded = [&](Term effect) {
    return effect->kind == Kind::Write && llvm::is_contained(effect->indices(), axis);
  };
  return tile > sm::wgmmaRows && tile % sm::wgmmaRows == 0 && llvm::any_of(bounds, grows) &&
         llvm::all_of(formula.effects, isBounded);
}

/// A grid has three axes, so its last one numbers all that are left. Tickets have only one.
void KernelEmitter::emitGrid() {
  auto spanOf = [&](Term axis) -> std::pair<Term, int64_t> {
    if (!axis->isAbreast())
      return {axis->extent(), schedule.tile(axis)};
    Term blocks = pool.integer(0);
    for (Term each : formula.abreast())
      blocks = pool.add(blocks, pool.max(schedule.blocks(pool, each), pool.integer(0)));
    return {blocks, 1};
  };
  size_t rank = std::min<size_t>(grid.size(), schedule.lookBackAxis ? 1 : 3);
  for (size_t place = 0; place < rank; ++place) {
    ArrayRef<Term> axes =
        place + 1 < rank ? ArrayRef(grid[place]) : ArrayRef(grid).drop_front(place);
    interface.addGridAxis(llvm::map_to_vector(axes, spanOf));
    Value rest =
        schedule.lookBackAxis ? takeTicket() : tile::ProgramIdOp::create(b, b.getI64Type(), place);
    for (Term axis : axes) {
      Value tile = b.integer(schedule.tile(axis)), block = rest;
      if (axis != axes.back()) {
        Value count = b.createOrFold<arith::CeilDivUIOp>(interface.extent(spanOf(axis).first),
                                                         b.integer(spanOf(axis).second));
        block = arith::RemUIOp::create(b, rest, count);
        rest = arith::DivUIOp::create(b, rest, count);
      }
      if (axis->isAbreast()) {
        abreastBlock = block;
        continue;
      }
      Value &start = gridStarts[axis] = b.createOrFold<arith::MulIOp>(block, tile);
      if (!endsOnTile(axis))
        continue;
      Value most = b.integer(schedule.tile(axis) - 1), rows = b.integer(sm::wgmmaRows);
      Value end = b.createOrFold<arith::AddIOp>(interface.extent(axis->extent()), most);
      Value spare = b.createOrFold<arith::SubIOp>(most, b.createOrFold<arith::RemUIOp>(end, tile));
      spare = b.createOrFold<arith::MulIOp>(b.createOrFold<arith::DivUIOp>(spare, rows), rows);
      start = b.createOrFold<arith::SubIOp>(start, spare);
    }
  }
}

bool KernelEmitter::isLooped(Term axis) const {
  return axis->isAbreast() || (!schedule.isWhole(axis) && !llvm::is_contained(grid, axis));
}

void KernelEmitter::emitAbreast(Scope &top) {
  Value block = abreastBlock;
  for (Term axis : formula.abreast()) {
    Value tile = b.integer(schedule.tile(axis));
    Value count = b.createOrFold<arith::CeilDivUIOp>(interface.extent(axis->extent()), tile);
    Value isMine = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, block, count);
    auto body = std::make_unique<mlir::Block>();
    Scope scope(&top, {axis}, body.get());
    b.setInsertionPointToEnd(scope.block);
    // The bound says what the test does, in a way that analyses can see.
    scope.starts.push_back(
        b.createOrFold<arith::MulIOp>(arith::MinUIOp::create(b, block, count), tile));
    emitEffects(
        llvm::filter_to_vector<4>(formula.effects, [&](Term each) { return each->varies(axis); }),
        scope);
    scf::YieldOp::create(b);
    b.setInsertionPointToEnd(top.block);
    Region &arm = scf::IfOp::create(b, isMine, /*withElseRegion=*/false).getThenRegion();
    arm.getBlocks().clear();
    arm.push_back(body.release());
    block = arith::SubIOp::create(b, block, count);
  }
}

void KernelEmitter::emitEffects(Terms effects, Scope &scope) {
  Terms axes = llvm::filter_to_vector<4>(
      formula.axes, [&](Term axis) { return !scope.along(axis) && isLooped(axis); });
  auto take = [&](Term axis) {
    Terms inner = llvm::filter_to_vector<4>(effects, [&](Term each) { return each->varies(axis); });
    llvm::erase_if(effects, [&](Term each) { return each->varies(axis); });
    return inner;
  };
  if (Terms split = llvm::filter_to_vector<4>(axes, std::mem_fn(&Node::part)); !split.empty())
    if (Terms inner = take(split[0]); !inner.empty())
      buildLoop(split, nullptr, inner, scope);
  // A scan carries a value for each element of a tile, so no loop may lie inside its own.
  stableSort(axes, [&](Term x, Term y) { return formula.scans(x) < formula.scans(y); });
  for (Term axis : axes)
    if (Terms inner = take(axis); !inner.empty())
      loop({axis}, nullptr, scope, [&](Scope &body) { emitEffects(inner, body); });
  // Nothing moves across an assert, so what is to be written starts to load before it.
  if (const Term *write = llvm::find_if(effects, std::mem_fn(&Node::isAccess));
      write != effects.end() && write != effects.begin() &&
      pool.tensorsIn((*write)->value(), Kind::Write).empty())
    emit((*write)->value(), scope);
  for (Term effect : effects)
    emit(effect, scope);
}

Tile KernelEmitter::emit(Term term, Scope &scope) {
  Scope &home = homeOf(term, scope);
  if (auto known = home.tiles.find(term); known != home.tiles.end())
    return known->second;
  OpBuilder::InsertionGuard guard(b);
  Location outer = b.getLoc();
  b.setInsertionPointToEnd(home.block);
  b.setLoc(term->location);
  Tile tile = build(term, home);
  b.setLoc(outer);
  return home.tiles[term] = tile;
}

SmallVector<Tile> KernelEmitter::emitAll(ArrayRef<Term> all, Scope &scope) {
  // Loops go first, so that an epilogue's operands do not hold registers through them.
  for (Term term : all)
    if (!term->nesting.empty())
      emit(term, scope);
  return llvm::map_to_vector(all, [&](Term term) { return emit(term, scope); });
}

Value KernelEmitter::startOf(Term axis, Scope &scope) {
  if (Scope *home = scope.along(axis))
    return home->starts[llvm::find(home->axes, axis) - home->axes.begin()];
  return schedule.isWhole(axis) ? b.integer(0) : gridStarts.at(axis);
}

Tile KernelEmitter::buildAxis(Term axis, Scope &scope) {
  Tile start{startOf(axis, scope)};
  if (schedule.tile(axis) == 1)
    return start;
  Tile steps{tile::IotaOp::create(b, b.typeOf(axis, axis->type), 0), {axis}};
  return schedule.isWhole(axis) ? steps : b.map<arith::AddIOp>({start, steps});
}

/// A load pads for free, if nothing else uses it and only padding lies outside its view.
bool KernelEmitter::isPaddedRead(Term term) const {
  if (!term->is<arith::SelectOp>() || (*term)[0]->kind != Kind::Inside ||
      (*term)[1]->kind != Kind::Read || (*term)[2]->kind != Kind::Constant)
    return false;
  Term read = (*term)[1];
  auto isWholeAxis = [](Term index, const View::Axis &axis) {
    return index->kind == Kind::Axis && index->extent() == axis.extent;
  };
  return read->varies((*term)[0]->axis()) &&
         llvm::equal(read->indices(), pool.view(read->number).axes, isWholeAxis) &&
         llvm::none_of(terms, [&](Term user) {
           return user != term && llvm::is_contained(user->operands, read);
         });
}

Tile KernelEmitter::buildMap(Term term, Scope &scope) {
  for (int side : {0, 1})
    if (term->is<arith::AndIOp>() && llvm::is_contained(passed, (*term)[side]))
      return emit((*term)[1 - side], scope);
  for (int side : {1, 0})
    if (addsProducts(term, side) && schedule.goesOn(nests.of((*term)[side])))
      return emit((*term)[side], scope);
  if (isPaddedRead(term))
    return buildAccess((*term)[1], scope, (*term)[2]);
  SmallVector<Tile> operands = emitAll(term->operands, scope);
  // An operand that has every axis keeps its order: a product if there is one, or else data.
  Terms axes = llvm::filter_to_vector<4>(
      order, [&](Term axis) { return llvm::is_contained(TileBuilder::unite(operands), axis); });
  int best = 0;
  for (auto [operand, tile] : llvm::zip(term->operands, operands))
    if (int rank = operand->reads + operand->products;
        tile.axes.size() == axes.size() && rank > best) {
      axes = tile.axes;
      best = rank;
    }
  auto values = llvm::map_to_vector(operands, [&](const Tile &t) { return b.spread(t, axes); });
  return {fusion::buildMap(b, b.getLoc(), *term, values, b.typeOf(axes, term->type))->getResult(0),
          axes};
}

Tile KernelEmitter::build(Term term, Scope &scope) {
  switch (term->kind) {
  case Kind::Constant:
    return b.constant(term);
  case Kind::Input:
    return {interface.input(term)};
  case Kind::Axis:
    return buildAxis(term, scope);
  case Kind::First:
    return {startOf(term->axis(), scope)};
  case Kind::Inside:
    return b.map<arith::CmpIOp>(
        {emit(term->axis(), scope), {interface.extent(term->axis()->extent())}},
        arith::CmpIPredicate::slt);
  case Kind::Map:
    return buildMap(term, scope);
  case Kind::Read:
  case Kind::Write:
    return buildAccess(term, scope);
  case Kind::Reduce:
  case Kind::Product:
  case Kind::FinalMax:
    return buildReduction(term, scope);
  case Kind::RunningMax:
    return buildRunningMax(term, scope);
  case Kind::Scan:
    return buildScan(term, scope);
  case Kind::Debug: {
    auto values =
        llvm::map_to_vector(emitAll(term->operands, scope), [](const Tile &t) { return t.value; });
    b.create(b.getLoc(), term->op->getName().getIdentifier(), values, {},
             term->op->getAttrDictionary().getValue());
    break;
  }
  case Kind::Domain:
    break;
  }
  return {};
}

} // namespace tilec::fusion
