//===- Gathers.cpp - Built-ins that move elements along an axis -----------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Bounds.h"

namespace tilec::frontend {
namespace {

Value takeAlongAxis(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]), indices = asIndex(emitter, arguments[1], "an index");
  int64_t axis = asAxis(emitter, arguments[2], tile.shape().size(), -1);
  if (indices.shape().size() > tile.shape().size())
    emitter.fail(Mistake::Shape, "the indices, " + describe(arguments[1]) +
                                     ", have more axes than " + describe(tile));
  mlir::Value size = asTile(emitter, sizesOf(emitter, tile.shape())[axis]).ir;
  Tile taken = takeAlong(emitter, tile, indices.ir, axis);
  if (emitter.inFunc() && emitter.isStrict())
    deferChecks(emitter, taken.ir.getDefiningOp(),
                IndexCheck{size_t(axis), size,
                           /*mayPad=*/true,
                           "an index of `take_along` leaves axis " + std::to_string(axis) + " of " +
                               describe(tile) + "; if it may, discard its element with `where`",
                           emitter.place, emitter.caller});
  return taken;
}

/// `take_along` on the last axis, which a func checks as it does the user's, with this message.
Value takeChecked(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  size_t axis = tile.shape().size() - 1;
  mlir::Value size = asTile(emitter, sizesOf(emitter, tile.shape())[axis]).ir;
  Tile taken = takeAlong(emitter, tile, asTile(emitter, arguments[1]).ir, int64_t(axis));
  if (emitter.inFunc())
    deferChecks(emitter, taken.ir.getDefiningOp(),
                IndexCheck{axis, size, /*mayPad=*/false, *arguments[2].as<std::string>(),
                           emitter.place, emitter.caller});
  return taken;
}

Value flip(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  llvm::ArrayRef<int64_t> shape = tile.shape();
  Shape axes = asAxesOrAll(emitter, arguments[1], shape.size());
  if (llvm::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; }))
    return tile;
  llvm::SmallVector<mlir::Value> indices;
  for (int64_t axis : llvm::seq<int64_t>(shape.size()))
    indices.push_back(emitter.coordinates(shape, axis));
  for (int64_t axis : axes)
    indices[axis] = emitter.map<arith::SubIOp>(lastOf(emitter, shape[axis]), indices[axis]);
  return Tile{tile.type, emitter.gather(tile.ir, indices, shape)};
}

/// The tiles of a list, in their common type.
std::vector<Tile> asParts(Emitter &emitter, const Value &list) {
  const auto *items = list.as<Tuple>();
  if (!items || items->empty())
    emitter.fail(Mistake::Call, "expected a list of tiles such as `[x, y]`, not " + describe(list));
  DType type = commonType(emitter, *items, Promotion::Keep);
  std::vector<Tile> parts;
  for (const Value &item : *items)
    parts.push_back(promote(emitter, item, type));
  return parts;
}

Tile join(Emitter &emitter, llvm::ArrayRef<Tile> parts, int64_t axis) {
  Shape shape(parts[0].shape());
  Symbol total = Symbol::of(0), start = total;
  for (const Tile &part : parts)
    total = total + sizeOf(emitter, part.shape()[axis]);
  shape[axis] = extentOf(emitter, total, true);
  Tile positions{DType::I64, emitter.coordinates(shape, axis)};
  mlir::Value joined;
  for (const Tile &part : parts) {
    Value within = binary(emitter, Op::Subtract, positions, valueOf(emitter, start));
    mlir::Value placed = part.shape()[axis] == 1
                             ? emitter.broadcast(part.ir, shape)
                             : takeAlong(emitter, part, within.as<Tile>()->ir, axis).ir;
    Value reached = binary(emitter, Op::GreaterEqual, positions, valueOf(emitter, start));
    joined = joined ? emitter.select(reached.as<Tile>()->ir, placed, joined) : placed;
    start = start + sizeOf(emitter, part.shape()[axis]);
  }
  return {parts[0].type, joined};
}

Value concat(Emitter &emitter, Arguments arguments) {
  std::vector<Tile> parts = asParts(emitter, arguments[0]);
  int64_t axis = asAxis(emitter, arguments[1], parts[0].shape().size(), 0);
  for (Tile &part : parts) {
    Shape wanted(parts[0].shape());
    if (part.shape().size() == wanted.size())
      wanted[axis] = part.shape()[axis];
    part = retype(emitter, part, wanted, Mistake::Shape,
                  "`concat` needs shapes that differ only along axis " + std::to_string(axis) +
                      ", not " + emitter.spell(parts[0].shape()) + " and " +
                      emitter.spell(part.shape()));
  }
  return join(emitter, parts, axis);
}

Value stack(Emitter &emitter, Arguments arguments) {
  std::vector<Tile> parts = asParts(emitter, arguments[0]);
  Shape shape(parts[0].shape()), thin = shape;
  int64_t axis = asAxis(emitter, arguments[1], shape.size() + 1, 0);
  thin.insert(thin.begin() + axis, 1);
  for (Tile &part : parts) {
    part = retype(emitter, part, shape, Mistake::Shape,
                  "`stack` needs tiles of one shape, not " + emitter.spell(shape) + " and " +
                      emitter.spell(part.shape()));
    part = {part.type, emitter.reshape(part.ir, thin)};
  }
  return join(emitter, parts, axis);
}

/// How many elements go before an axis or after it.
Symbol asWidth(Emitter &emitter, const Value &value) {
  Tile width = asScalarIndex(emitter, value, "a width of `pad`");
  Symbol size = emitter.symbolOf(width);
  std::string message = "a width of `pad` cannot be negative; crop with a slice";
  if (!emitter.inFunc() || size.constant()) {
    if (asConstantInteger(emitter, width, "a width of `pad`") < 0)
      emitter.fail(Mistake::Range, message);
  } else if (extentOf(emitter, size); size.clamped().distanceFrom(size) != 0) {
    emitter.requireAtLaunch(
        manifest::Expr::apply(Op::GreaterEqual, {size.expr(), manifest::Expr::constant(0)}),
        message);
  }
  return size;
}

Value pad(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  Shape shape(tile.shape());
  const auto *pairs = arguments[1].as<Tuple>();
  if (!pairs || pairs->size() != shape.size() || !llvm::all_of(*pairs, [](const Value &pair) {
        return pair.is<Tuple>() && pair.as<Tuple>()->size() == 2;
      }))
    emitter.fail(Mistake::Call,
                 "`pad` takes a list with a pair `(before, after)` for each axis of " +
                     describe(tile));
  if (shape.empty())
    return tile;
  std::vector<Symbol> starts;
  for (auto [extent, pair] : llvm::zip_equal(shape, *pairs)) {
    starts.push_back(asWidth(emitter, pair.as<Tuple>()->front()));
    Symbol after = asWidth(emitter, pair.as<Tuple>()->back());
    extent = extentOf(emitter, starts.back() + sizeOf(emitter, extent) + after, true);
  }
  llvm::SmallVector<mlir::Value> indices;
  for (auto [axis, start] : llvm::enumerate(starts)) {
    Tile positions{DType::I64, emitter.coordinates(shape, int64_t(axis))};
    indices.push_back(
        binary(emitter, Op::Subtract, positions, valueOf(emitter, start)).as<Tile>()->ir);
  }
  mlir::Value padded = emitter.gather(tile.ir, indices, shape);
  if (arguments[2].is<None>())
    return Tile{tile.type, padded};
  if (!asNumeric(emitter, arguments[2]).shape().empty())
    emitter.fail(Mistake::Shape, "`pad` fills with a scalar, not " + describe(arguments[2]));
  Tile fill = promote(emitter, checkStorable(emitter, arguments[2], tile.type), tile.type);
  mlir::Value inside = emitter.constant(DType::Bool, 1);
  for (auto [index, size] : llvm::zip_equal(indices, sizesOf(emitter, tile.shape())))
    inside = emitter.map<arith::AndIOp>(
        inside, emitter.compare(arith::CmpIPredicate::ult, index, asTile(emitter, size).ir));
  return Tile{tile.type, emitter.select(inside, padded, fill.ir)};
}

/// Each element's position among those that a reduction along `axis` combines it with.
Value positions(Emitter &emitter, Arguments arguments) {
  Shape shape(asTile(emitter, arguments[0]).shape());
  Value position = asTile(emitter, Number::of(0));
  for (int64_t axis : asAxesOrAll(emitter, arguments[1], shape.size()))
    position = binary(
        emitter, Op::Add,
        binary(emitter, Op::Multiply, position, valueOf(emitter, sizeOf(emitter, shape[axis]))),
        Tile{DType::I64, emitter.coordinates(shape, axis)});
  return position;
}

Value oneAxis(Emitter &emitter, Arguments arguments) {
  return Number::of(
      asAxis(emitter, arguments[1], asTile(emitter, arguments[0]).shape().size(), -1));
}

/// The first `count` elements along `axis`.
Value head(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  Shape shape(tile.shape());
  int64_t axis = asAxis(emitter, arguments[2], shape.size(), -1);
  shape[axis] = asExtent(emitter, arguments[1]);
  return takeAlong(emitter, tile, emitter.coordinates(shape, axis), axis);
}

constexpr Builtin table[] = {
    {"take_along", "x, indices, axis=", takeAlongAxis},
    {"flip", "x, axis=", flip},
    {"concat", "tiles, axis=", concat},
    {"stack", "tiles, axis=", stack},
    {"pad", "x, widths, value=", pad},
    {"_take_checked", "x, indices, message", takeChecked},
    {"_positions", "x, axis", positions},
    {"_axis", "x, axis", oneAxis},
    {"_head", "x, count, axis", head},
};

} // namespace

llvm::ArrayRef<Builtin> gatherBuiltins() { return table; }

Tile takeAlong(Emitter &emitter, const Tile &tile, mlir::Value indices, int64_t axis) {
  Shape shape(tile.shape());
  shape[axis] = 1;
  shape = emitter.broadcastShape(shape, tile::shapeOf(indices.getType()));
  llvm::SmallVector<mlir::Value> all;
  for (auto [each, extent] : llvm::enumerate(tile.shape()))
    all.push_back(int64_t(each) == axis ? emitter.broadcast(indices, shape)
                  : extent == 1         ? emitter.constant(DType::I64, 0)
                                        : emitter.coordinates(shape, int64_t(each)));
  return {tile.type, emitter.gather(tile.ir, all, shape)};
}

} // namespace tilec::frontend
