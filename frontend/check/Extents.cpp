//===- Extents.cpp - Extents that are known only at launch ----------------===//
#include "frontend/check/Extents.h"

#include "frontend/check/Operators.h"
#include "frontend/check/Ragged.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

constexpr size_t maxNamedExtents = 500;
constexpr int maxFormulaLength = 10'000;

/// `formula` as the language would spell it, in brackets if it binds less tightly than `level`.
std::string spell(const manifest::Expr &formula, const Emitter &emitter, int level = 0) {
  const manifest::Signature &names = emitter.instance.signature;
  using enum Op;
  auto operand = [&](int i, int tightness) {
    return spell(formula.operands[i], emitter, tightness);
  };
  auto bracketed = [&](int own, const std::string &text) {
    return own < level ? "(" + text + ")" : text;
  };
  std::string op(spellingOf(formula.op));
  switch (formula.op) {
  case Constant:
    return std::visit([](auto number) { return manifest::spell(number); }, formula.value);
  case Dimension:
    return formula.index < 0 ? emitter.func->counts[-1 - formula.index].text
                             : names.dimensions[formula.index];
  case Argument:
    return names.arguments[formula.index].name;
  case Cast:
    return operand(0, level);
  case Add:
  case Subtract:
    return bracketed(1, operand(0, 1) + " " + op + " " + operand(1, 2));
  case Multiply:
  case Divide:
  case FloorDiv:
  case Modulo:
    return bracketed(2, operand(0, 2) + " " + op + " " + operand(1, 3));
  default:
    if (llvm::isAlpha(op[0]))
      return op + "(" +
             llvm::join(llvm::map_range(formula.operands,
                                        [&](const auto &each) { return spell(each, emitter); }),
                        ", ") +
             ")";
    return formula.operands.size() == 1
               ? op + operand(0, 3)
               : bracketed(0, operand(0, 1) + " " + op + " " + operand(1, 1));
  }
}

Symbol atLaunch(Emitter &emitter, const Symbol &size) {
  if (!size || size.length() > maxFormulaLength)
    emitter.fail(Mistake::Limit, "this extent takes too much arithmetic to find at launch; pass it "
                                 "as an argument, or work it out from the dimensions directly");
  if (!size.knownAtLaunch())
    emitter.fail(
        Mistake::LaunchTime,
        emitter.inParallel()
            ? "an extent must be simple arithmetic on dimensions, parameters, scalar arguments and "
              "the lengths of slices; take a slice with these bounds, and use its `.shape`"
            : "an extent must be simple arithmetic on dimensions, parameters and scalar "
              "arguments; where it depends on a tensor's elements, take the largest and mask");
  return size;
}

} // namespace

int64_t extentOf(Emitter &emitter, const Symbol &size, bool isChecked) {
  Symbol plain = size.unclamped();
  bool varies = emitter.inParallel() && isRagged(plain);
  Symbol bound =
      atLaunch(emitter, varies && boundOf(emitter, plain) ? boundOf(emitter, plain) : plain);
  if (std::optional<int64_t> known = plain.constant()) {
    if (*known > 0 || !emitter.inFunc())
      return *known;
    plain = Symbol::of(0);
  }
  std::vector<FuncDraft::Extent> &extents = emitter.func->extents;
  size_t index = llvm::find_if(extents,
                               [&](const FuncDraft::Extent &each) {
                                 return plain.distanceFrom(each.value) == 0;
                               }) -
                 extents.begin();
  if (index == maxNamedExtents)
    emitter.fail(Mistake::Limit, "a func has at most " + count(index, "different extent"));
  if (index == extents.size()) {
    extents.push_back(
        {Symbol(plain.expr()), varies ? plain.clamped() : atLaunch(emitter, plain.clamped())});
    tile::addExtent(emitter.func->op, {bound.expr(), spell(emitter, plain.formal())});
    if (varies)
      emitter.create<tile::RaggedOp>(-1 - int64_t(index), emitRagged(emitter, plain.clamped()));
  }
  if (isChecked && !varies && plain.distanceFrom(size) == 0)
    extents[index].size = extents[index].value;
  return -1 - int64_t(index);
}

int64_t asExtent(Emitter &emitter, const Value &value) {
  if (!emitter.inFunc())
    return asConstantInteger(emitter, value, "a tile's extent");
  Tile size = asScalarIndex(emitter, value, "an extent");
  if (std::optional<Number> known = Value(size).constant(); known && known->integer() < 0)
    emitter.fail(Mistake::Shape, "an extent cannot be " + known->spell());
  return extentOf(emitter, emitter.symbolOf(size));
}

Shape asShape(Emitter &emitter, const Value &value) {
  Shape shape;
  for (const Value &item : value.is<Tuple>() ? *value.as<Tuple>() : Tuple(1, value))
    shape.push_back(asExtent(emitter, item));
  return shape;
}

std::optional<int64_t> lengthOf(Emitter &emitter, const Tile &lo, const Tile &hi, int64_t step) {
  Symbol from = emitter.symbolOf(step > 0 ? lo : hi), to = emitter.symbolOf(step > 0 ? hi : lo);
  int64_t stride = step > 0 ? step : -std::max(step, -INT64_MAX);
  if (emitter.inFunc())
    return extentOf(emitter, (to - from).dividedUp(stride));
  std::optional<int64_t> span = to.distanceFrom(from);
  return span ? Symbol::of(*span).dividedUp(stride).constant() : std::nullopt;
}

std::string spell(const Emitter &emitter, const Symbol &integer) {
  constexpr size_t longest = 100;
  std::string text = spell(integer.simplified().expr(), emitter);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

Symbol sizeOf(const Emitter &emitter, int64_t extent) {
  return tile::isNamed(extent) ? emitter.func->extents[-1 - extent].size : Symbol::of(extent);
}

Symbol countOf(const Emitter &emitter, llvm::ArrayRef<int64_t> shape) {
  Symbol total = Symbol::of(1);
  for (int64_t extent : shape)
    total = total * sizeOf(emitter, extent);
  return total;
}

Value valueOf(Emitter &emitter, const Symbol &integer) {
  if (std::optional<int64_t> known = integer.constant())
    return Number::of(*known);
  if (emitter.inParallel() && isRagged(integer))
    return Tile{DType::I64, emitRagged(emitter, integer), integer};
  mlir::Value ir = emitter.input(emitter.irType(DType::I64), atLaunch(emitter, integer).expr());
  return Tile{DType::I64, ir, integer};
}

mlir::Value lastOf(Emitter &emitter, int64_t extent) {
  return asTile(emitter, valueOf(emitter, sizeOf(emitter, extent) - Symbol::of(1))).ir;
}

Tuple sizesOf(Emitter &emitter, llvm::ArrayRef<int64_t> shape) {
  Tuple sizes;
  for (int64_t extent : shape)
    sizes.push_back(valueOf(emitter, sizeOf(emitter, extent)));
  return sizes;
}

bool requireEqual(Emitter &emitter, const Symbol &a, const Symbol &b, const std::string &message) {
  if (a.formal().distanceFrom(b.formal()).value_or(0) != 0)
    return false;
  if (isRagged(a) || isRagged(b))
    return a.distanceFrom(b) == 0;
  if (a.distanceFrom(b) != 0)
    emitter.requireAtLaunch(manifest::Expr::apply(Op::Equal, {atLaunch(emitter, a).expr(),
                                                              atLaunch(emitter, b).expr()}),
                            message);
  return true;
}

bool areEqual(Emitter &emitter, int64_t a, int64_t b) {
  if (a == b || !emitter.inFunc())
    return a == b;
  Symbol first = sizeOf(emitter, a), second = sizeOf(emitter, b);
  return emitter.func->asserted.prove(first, second) &&
         requireEqual(emitter, first, second,
                      "two extents of " + emitter.spell(a) + " differ, as a slice is empty");
}

Tile retype(Emitter &emitter, const Tile &tile, llvm::ArrayRef<int64_t> shape, Mistake kind,
            const std::string &message) {
  if (tile.shape() == shape)
    return tile;
  if (!llvm::equal(tile.shape(), shape, [&](int64_t own, int64_t wanted) {
        return requireEqual(emitter, sizeOf(emitter, own), sizeOf(emitter, wanted), message);
      }))
    emitter.fail(kind, message);
  mlir::Type type = emitter.irType(emitter.irType(tile.type), shape);
  return {tile.type, emitter.create<tile::BroadcastOp>(type, tile.ir)};
}

} // namespace tilec::frontend
