//===- Scans.cpp - Scans and reductions with the user's helper ------------===//
//
// Each step combines every element with the one `distance` before it, and then
// doubles the distance, so the operands always stand in their first order:
//
//   a b c d e  =>  a ab bc cd de  =>  a ab abc abcd bcde  =>  a ab abc abcd abcde
//
// A reduction is the last element of a scan.
//
//===----------------------------------------------------------------------===//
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

Value scan(Emitter &emitter, Value value, const Value &combine, const Shape &shape, int64_t axis,
           bool reverse) {
  Tile positions{DType::I64, emitter.coordinates(shape, axis)};
  // An axis of one element takes a step too, so that the result's type does not depend on that.
  for (int64_t distance = 1; distance < std::max<int64_t>(shape[axis], 2); distance *= 2) {
    Value from = binary(emitter, reverse ? Op::Add : Op::Subtract, positions, Number::of(distance));
    Value inside = reverse ? binary(emitter, Op::Less, from, Number::of(shape[axis]))
                           : binary(emitter, Op::GreaterEqual, from, Number::of(0));
    Value earlier = value;
    for (Tile *tile : tilesOf(earlier))
      *tile = takeAlong(emitter, *tile, from.as<Tile>()->ir, axis);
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
      *tile = takeAlong(emitter, *tile, emitter.constant(DType::I64, kept[axis] - 1), axis);
    kept[axis] = 1;
    dropped.erase(dropped.begin() + axis);
  }
  if (arguments[3].is<None>() || !asConstantBool(emitter, arguments[3], "`keepdims`"))
    for (Tile *tile : tilesOf(value))
      tile->ir = emitter.reshape(tile->ir, dropped);
  return value;
}

} // namespace tilec::frontend
