//===- Scans.cpp - Scans and reductions with the user's helper ------------===//
//
// A scan is a `tile.scan`. A reduction is the last element of a scan.
//
// A kernel's `combine` is given whole tiles, and may do more with them than work
// element by element. Such a scan is spelled out. Each step combines every element
// with the one `distance` before it, and then doubles the distance, so the operands
// always stand in their first order:
//
//   a b c d e  =>  a ab bc cd de  =>  a ab abc abcd bcde  =>  a ab abc abcd abcde
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Variables.h"

namespace tilec::frontend {
namespace {

/// Broadcasts the tiles of `value`, which may be a tuple, to one shape, and returns that.
Shape align(Emitter &emitter, Value &value) {
  if (!value.is<Tuple>())
    asNumeric(emitter, value);
  settle(emitter, value);
  Shape shape;
  for (Tile *tile : tilesOf(value))
    shape = emitter.broadcastShape(shape, tile->shape());
  for (Tile *tile : tilesOf(value))
    *tile = {tile->type, emitter.broadcast(tile->ir, shape)};
  return shape;
}

/// `combined` where `taken` is true, and `old` elsewhere.
Value blend(Emitter &emitter, const Tile &taken, const Value &combined, const Value &old) {
  const auto *items = combined.as<Tuple>(), *olds = old.as<Tuple>();
  if (items && olds && items->size() == olds->size()) {
    Tuple blended;
    for (auto [item, each] : llvm::zip_equal(*items, *olds))
      blended.push_back(blend(emitter, taken, item, each));
    return blended;
  }
  if (!combined.isNumeric() || !old.isNumeric() ||
      (!combined.shape().empty() && combined.shape() != old.shape()))
    emitter.fail(Mistake::Type, "`combine` must give what it takes, " + describe(old) + ", not " +
                                    describe(combined));
  DType type = commonType(emitter, {combined, old}, Promotion::Keep);
  mlir::Value next = promote(emitter, combined, type).ir;
  return Tile{type, emitter.select(taken.ir, next, promote(emitter, old, type).ir)};
}

/// Makes `body` work on single elements, if all that it does is elementwise.
bool scalarize(mlir::Block &body) {
  for (mlir::Operation &op : body)
    if (!(mlir::isa<arith::ConstantOp, tile::SplatOp, tile::RedirectOp, tile::YieldOp>(op) ||
          op.hasTrait<mlir::OpTrait::Elementwise>()) ||
        llvm::any_of(op.getOperands(), [&](mlir::Value v) { return v.getParentBlock() != &body; }))
      return false;
  for (mlir::Value argument : body.getArguments())
    argument.setType(mlir::getElementTypeOrSelf(argument));
  for (mlir::Operation &op : body)
    for (mlir::Value result : op.getResults())
      result.setType(mlir::getElementTypeOrSelf(result));
  for (tile::SplatOp splat : llvm::make_early_inc_range(body.getOps<tile::SplatOp>())) {
    splat->replaceAllUsesWith(splat->getOperands());
    splat.erase();
  }
  return true;
}

/// Fills `body` with `combine`, and gives what that makes of `value`, or in a func of its elements.
Value fillCombine(Emitter &emitter, mlir::Block &body, const Value &value, const Value &combine) {
  mlir::OpBuilder::InsertionGuard guard(emitter.builder);
  emitter.builder.setInsertionPointToEnd(&body);
  std::array<Value, 2> sides = {value, value};
  for (Value &side : sides)
    for (Tile *tile : tilesOf(side)) {
      mlir::Type type = emitter.inFunc() ? emitter.irType(tile->type) : tile->ir.getType();
      *tile = {tile->type, body.addArgument(type, emitter.location())};
    }
  Value result =
      blend(emitter, asTile(emitter, Number{true}), emitter.invoke(combine, sides), sides[1]);
  emitter.create<tile::YieldOp>(
      llvm::map_to_vector(tilesOf(result), [](Tile *tile) { return tile->ir; }));
  return result;
}

/// The scan as one op, unless `combine` is not elementwise.
std::optional<Value> scanWhole(Emitter &emitter, Value value, const Value &combine, int64_t axis,
                               bool reverse) {
  llvm::SmallVector<Tile *> tiles = tilesOf(value);
  auto sources = llvm::map_to_vector(tiles, [](Tile *tile) { return tile->ir; });
  auto op = emitter.create<tile::ScanOp>(mlir::TypeRange(mlir::ValueRange(sources)), sources,
                                         uint32_t(axis), reverse);
  Value combined = fillCombine(emitter, op.getCombine().emplaceBlock(), value, combine);
  if (!scalarize(*op.getBody())) {
    op.erase();
    return std::nullopt;
  }
  bool widens = false;
  for (auto [tile, element] : llvm::zip_equal(tiles, tilesOf(combined))) {
    widens |= tile->type != element->type;
    *tile = cast(emitter, *tile, element->type);
  }
  // `combine` must give the types that it takes, so the scan starts over in the wider ones.
  if (widens) {
    op.erase();
    return scanWhole(emitter, value, combine, axis, reverse);
  }
  for (auto [tile, result] : llvm::zip_equal(tiles, op.getResults()))
    *tile = {tile->type, result};
  return value;
}

Value scan(Emitter &emitter, Value value, const Value &combine, const Shape &shape, int64_t axis,
           bool reverse) {
  if (std::optional<Value> whole = scanWhole(emitter, value, combine, axis, reverse))
    return *whole;
  if (emitter.inFunc())
    emitter.fail(Mistake::Call, "in a `func`, `combine` can only compute with scalars");
  Tile positions{DType::I64, emitter.coordinates(shape, axis)};
  // An axis of one element takes a step too, so that the result's type does not depend on that.
  for (int64_t distance = 1; distance < std::max<int64_t>(shape[axis], 2); distance *= 2) {
    Value from = binary(emitter, reverse ? Op::Add : Op::Subtract, positions, Number::of(distance));
    Value inside = reverse ? binary(emitter, Op::Less, from, Number::of(shape[axis]))
                           : binary(emitter, Op::GreaterEqual, from, Number::of(0));
    Value earlier = value;
    for (Tile *tile : tilesOf(earlier)) {
      *tile = takeAlong(emitter, *tile, from.as<Tile>()->ir, axis);
      tile->ir.setLoc(mlir::NameLoc::get(emitter.builder.getStringAttr(tile::scanStepName),
                                         emitter.location()));
    }
    value = blend(emitter, *inside.as<Tile>(), emitter.invoke(combine, {earlier, value}), value);
  }
  return value;
}

} // namespace

Value scanWithHelper(Emitter &emitter, Arguments arguments) {
  Value value = arguments[0];
  Shape shape = align(emitter, value);
  int64_t axis = asAxis(emitter, arguments[2], shape.size(), -1);
  bool reverse = !arguments[3].is<None>() && asConstantBool(emitter, arguments[3], "`reverse`");
  return scan(emitter, value, arguments[1], shape, axis, reverse);
}

Value reduceWithHelper(Emitter &emitter, Arguments arguments) {
  Value value = arguments[0];
  Shape kept = align(emitter, value), dropped = kept;
  Shape axes = asAxesOrAll(emitter, arguments[2], kept.size());
  for (int64_t axis : llvm::reverse(axes)) {
    value = scan(emitter, value, arguments[1], kept, axis, false);
    for (Tile *tile : tilesOf(value))
      *tile = takeAlong(emitter, *tile, lastOf(emitter, kept[axis]), axis);
    kept[axis] = 1;
    dropped.erase(dropped.begin() + axis);
  }
  if (arguments[3].is<None>() || !asConstantBool(emitter, arguments[3], "`keepdims`"))
    for (Tile *tile : tilesOf(value))
      tile->ir = emitter.reshape(tile->ir, dropped);
  return value;
}

} // namespace tilec::frontend
