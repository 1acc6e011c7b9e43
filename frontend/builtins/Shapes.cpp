//===- Shapes.cpp - Built-ins that make tiles and rearrange them ----------===//
#include "frontend/builtins/Builtin.h"

namespace tilec::frontend {
namespace {

Value arange(Emitter &emitter, Arguments arguments) {
  bool fromZero = arguments[1].is<None>();
  Tile lo = asScalarIndex(emitter, fromZero ? Number::of(0) : arguments[0], "`arange`'s bound");
  Tile hi = asScalarIndex(emitter, arguments[!fromZero], "`arange`'s bound");
  int64_t step =
      arguments[2].is<None>() ? 1 : asConstantInteger(emitter, arguments[2], "`arange`'s step");
  if (step == 0)
    emitter.fail(Mistake::Range, "`arange`'s step cannot be 0");
  std::optional<int64_t> length = lengthOf(emitter, lo, hi, step);
  if (!length)
    length = asExtent(emitter, binary(emitter, Op::CeilDiv, binary(emitter, Op::Subtract, hi, lo),
                                      Number::of(step)));
  return Tile{DType::I64, emitter.sequence(lo.ir, *length, step)};
}

Value full(Emitter &emitter, Arguments arguments) {
  DType type = asType(emitter, arguments[2]);
  Tile value = promote(emitter, checkStorable(emitter, arguments[1], type), type);
  return Tile{
      type, emitter.broadcast(value.ir, asShape(emitter, arguments[0])), {}, Tile::Origin::Filled};
}

Value empty(Emitter &emitter, Arguments arguments) {
  if (!emitter.inFunc())
    emitter.fail(Mistake::Call, "only a `func` has temporary tensors; make a tile with `zeros`");
  Value zeros = full(emitter, {arguments[0], Number::of(0), arguments[1]});
  zeros.as<Tile>()->origin = Tile::Origin::Empty;
  return zeros;
}

Value broadcastTo(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  return Tile{tile.type, emitter.broadcast(tile.ir, asShape(emitter, arguments[1]))};
}

/// The extent that `others` need beside them to hold as many elements as `shape`, rounded down.
int64_t remainingExtent(Emitter &emitter, llvm::ArrayRef<int64_t> shape, const Shape &others) {
  Symbol total = countOf(emitter, shape), divisor = Symbol::of(1);
  for (int64_t extent : others) {
    Symbol size = sizeOf(emitter, extent);
    if (Symbol quotient = total.dividedExactly(size))
      total = quotient;
    else
      divisor = divisor * size;
  }
  return extentOf(emitter, Symbol::apply(Op::FloorDiv, DType::I64, {total, divisor}));
}

Value reshape(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  Tuple given = arguments[1].is<Tuple>() ? *arguments[1].as<Tuple>() : Tuple(1, arguments[1]);
  auto isOpen = [](const Value &extent) {
    std::optional<Number> known = extent.constant();
    return known && !known->isFloat() && known->integer() == -1;
  };
  size_t open = llvm::find_if(given, isOpen) - given.begin(), opens = std::erase_if(given, isOpen);
  if (opens > 1)
    emitter.fail(Mistake::Shape, "`reshape` can work out only one extent of -1");
  Shape shape = asShape(emitter, given);
  emitter.irType(emitter.irType(tile.type), shape);
  if (opens == 1)
    shape.insert(shape.begin() + open, remainingExtent(emitter, tile.shape(), shape));
  std::string message = "cannot reshape " + describe(tile) + " to " + emitter.spell(shape);
  if (!requireEqual(emitter, countOf(emitter, shape), countOf(emitter, tile.shape()), message))
    emitter.fail(Mistake::Shape, message);
  return Tile{tile.type, emitter.reshape(tile.ir, shape)};
}

Value permute(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  Shape axes = asAxes(emitter, arguments[1], tile.shape().size());
  if (axes.size() != tile.shape().size())
    emitter.fail(Mistake::Shape, "`permute` needs every axis of " + describe(tile));
  return permuteBy(emitter, tile, axes);
}

/// Swaps an axis with the last.
Value swapLast(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  auto axes = llvm::to_vector(llvm::seq<int64_t>(tile.shape().size()));
  int64_t axis = asAxis(emitter, arguments[1], axes.size(), -1);
  std::swap(axes[axis], axes.back());
  return permuteBy(emitter, tile, axes);
}

Value length(Emitter &emitter, Arguments arguments) {
  const Value &x = arguments[0];
  if (const auto *items = x.as<Tuple>())
    return Number::of(std::ssize(*items));
  const auto *tensor = x.as<const Tensor *>();
  Tuple sizes = tensor ? (*tensor)->shape : sizesOf(emitter, asNumeric(emitter, x).shape());
  if (sizes.empty())
    emitter.fail(Mistake::Shape, "`len` needs a list or at least one axis, not " + describe(x));
  return sizes[0];
}

constexpr Builtin table[] = {
    {"len", "whole", length},
    {"arange", "lo, hi=, step=", arange},
    {"full", "shape, value, T", full},
    {"empty", "shape, T", empty},
    {"broadcast_to", "x, shape", broadcastTo},
    {"reshape", "x, shape", reshape},
    {"permute", "x, axes", permute},
    {"_swap_last", "x, axis", swapLast},
};

} // namespace

llvm::ArrayRef<Builtin> shapeBuiltins() { return table; }

Tile permuteBy(Emitter &emitter, const Tile &tile, llvm::ArrayRef<int64_t> axes) {
  if (llvm::is_sorted(axes))
    return tile;
  Shape shape;
  for (int64_t axis : axes)
    shape.push_back(tile.shape()[axis]);
  return Tile{tile.type,
              emitter.create<tile::PermuteOp>(emitter.irType(emitter.irType(tile.type), shape),
                                              tile.ir, llvm::to_vector_of<int32_t>(axes))};
}

Value transpose(Emitter &emitter, Arguments arguments) {
  Tile tile = asTile(emitter, arguments[0]);
  if (tile.shape().size() < 2)
    emitter.fail(Mistake::Shape, "`.T` needs at least 2 axes, not " + describe(tile));
  auto axes = llvm::to_vector(llvm::seq<int64_t>(tile.shape().size()));
  std::swap(axes.back(), axes.end()[-2]);
  return permuteBy(emitter, tile, axes);
}

Shape asAxes(Emitter &emitter, const Value &value, size_t rank) {
  Shape axes;
  for (int64_t given : asConstantIntegers(emitter, value, "an axis")) {
    int64_t axis = given < 0 ? given + int64_t(rank) : given;
    if (axis < 0 || axis >= int64_t(rank))
      emitter.fail(Mistake::Shape, "a tile of " + count(rank, "axis", "axes") + " has no axis " +
                                       std::to_string(given));
    if (llvm::is_contained(axes, axis))
      emitter.fail(Mistake::Shape, "axis " + std::to_string(axis) + " is named twice");
    axes.push_back(axis);
  }
  return axes;
}

Shape asAxesOrAll(Emitter &emitter, const Value &value, size_t rank) {
  Shape axes = value.is<None>() ? llvm::to_vector<4>(llvm::seq<int64_t>(rank))
                                : asAxes(emitter, value, rank);
  llvm::sort(axes);
  return axes;
}

int64_t asAxis(Emitter &emitter, const Value &value, size_t rank, int64_t otherwise) {
  int64_t axis = value.is<None>() ? otherwise : asConstantInteger(emitter, value, "the axis");
  return asAxes(emitter, Number::of(axis), rank)[0];
}

} // namespace tilec::frontend
