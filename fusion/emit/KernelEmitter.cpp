//===- KernelEmitter.cpp - The grid, elementwise terms and memory ---------===//
#include "fusion/emit/KernelEmitter.h"

#include "dialects/sm/WgmmaPlan.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Simplify.h"

using namespace mlir;

namespace tilec::fusion {

KernelEmitter::KernelEmitter(Pool &pool, const Formula &formula, const Schedule &schedule,
                             const LoopBounds &bounds)
    : pool(pool), formula(formula), schedule(schedule), bounds(bounds), terms(formula.terms()),
      grid(schedule.grid(formula)), order(formula.axes),
      interface(pool, formula.effects[0]->location), b(formula.effects[0]->location, schedule) {
  for (Term term : llvm::reverse(terms))
    if (term->binds() && !llvm::is_contained(order, term->axis()))
      order.push_back(term->axis());
}

Derived KernelEmitter::run() {
  Scope top(nullptr, nullptr, &interface.entry());
  b.setInsertionPointToEnd(top.block);
  emitGrid();
  emitEffects(formula.effects, top);
  return interface.finish();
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
  size_t rank = std::min<size_t>(grid.size(), schedule.lookBackAxis ? 1 : 3);
  for (size_t place = 0; place < rank; ++place) {
    ArrayRef<Term> axes =
        place + 1 < rank ? ArrayRef(grid[place]) : ArrayRef(grid).drop_front(place);
    interface.addGridAxis(llvm::map_to_vector(
        axes, [&](Term axis) { return std::pair(axis->extent(), schedule.tile(axis)); }));
    Value rest =
        schedule.lookBackAxis ? takeTicket() : tile::ProgramIdOp::create(b, b.getI64Type(), place);
    for (Term axis : axes) {
      Value tile = b.integer(schedule.tile(axis)), block = rest;
      if (axis != axes.back()) {
        Value count = b.createOrFold<arith::CeilDivUIOp>(interface.extent(axis->extent()), tile);
        block = arith::RemUIOp::create(b, rest, count);
        rest = arith::DivUIOp::create(b, rest, count);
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
  return !schedule.isWhole(axis) && !llvm::is_contained(grid, axis);
}

void KernelEmitter::emitEffects(Terms effects, Scope &scope) {
  auto isOpen = [&](Term axis) {
    for (Scope *each = &scope; each; each = each->parent)
      if (each->axis == axis)
        return false;
    return isLooped(axis);
  };
  // A scan carries a value for each element of a tile, so no loop may lie inside its own.
  Terms axes = llvm::filter_to_vector<4>(formula.axes, isOpen);
  if (Term *scanned = llvm::find_if(axes, [&](Term axis) { return formula.scans(axis); });
      scanned != axes.end())
    std::swap(*scanned, axes.back());
  for (Term axis : axes) {
    Terms inner = llvm::filter_to_vector<4>(effects, [&](Term each) { return each->varies(axis); });
    llvm::erase_if(effects, [&](Term each) { return each->varies(axis); });
    if (!inner.empty())
      loop(axis, 0, scope, [&](Scope &body) { emitEffects(inner, body); });
  }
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
  for (Scope *each = &scope; each; each = each->parent)
    if (each->axis == axis)
      return each->block->getArgument(0);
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

Tile KernelEmitter::buildAccess(Term access, Scope &scope, Term other) {
  bool isRead = access->kind == Kind::Read;
  SmallVector<Tile> data;
  if (!isRead)
    data = emitAll(ArrayRef(access->operands).slice(1, 3), scope);
  // The tile's axes are in the tensor's order, which is what copies and vectors need.
  Terms axes;
  for (Term index : llvm::concat<const Term>(access->indices(), ArrayRef(access)))
    for (Term axis : order)
      if (index->varies(axis))
        axes = b.with(axes, axis);
  SmallVector<Value> indices;
  SmallVector<int> window;
  for (Term index : access->indices()) {
    bool isWindow = index->kind == Kind::Axis && schedule.tile(index) > 1;
    window.push_back(isWindow ? llvm::find(axes, index) - axes.begin() : -1);
    Tile tile = isWindow ? Tile{startOf(index, scope)} : emit(index, scope);
    indices.push_back(tile.axes.empty() ? tile.value : b.spread(tile, axes));
  }
  // One axis of a tile moves along only one of the tensor's.
  for (auto [place, axis] : llvm::enumerate(window))
    if (axis >= 0 && llvm::count(window, axis) > 1) {
      indices[place] = b.spread(emit(axes[axis], scope), axes);
      axis = -1;
    }
  bool hasWindow = llvm::any_of(window, [](int axis) { return axis >= 0; });
  auto windows = hasWindow ? b.getDenseI32ArrayAttr(window) : nullptr;
  using enum manifest::Mode;
  Value view = interface.view(access->number, isRead ? In : access->op ? InOut : Out);
  Type type = b.typeOf(axes, access->type);
  if (isRead) {
    Value fill = other ? b.spread(b.constant(other), axes) : Value();
    return {tile::LoadOp::create(b, type, view, indices, {}, fill, windows), axes};
  }

  Value mask = access->mask()->integer() == 1 ? Value() : b.spread(data[0], axes);
  Value value = b.spread(data[1], axes);
  auto atomic = cast_if_present<tile::AtomicOp>(access->op);
  if (!atomic) {
    tile::StoreOp::create(b, value, view, indices, mask, windows);
    return {};
  }
  Value expected = atomic.getExpected() ? b.spread(data[2], axes) : Value();
  return {tile::AtomicOp::create(b, type, atomic.getKind(), value, view, indices, mask, expected,
                                 atomic.getAcquire(), atomic.getRelease(), windows),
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
