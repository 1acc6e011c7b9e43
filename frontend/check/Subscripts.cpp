//===- Subscripts.cpp - Subscripts of tensors, tiles and tuples -----------===//
#include "frontend/check/Subscripts.h"

#include "frontend/check/Bounds.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Names.h"
#include "frontend/check/Ragged.h"

#include "mlir/IR/Matchers.h"

namespace tilec::frontend {
namespace {

using Kind = Expr::Kind;

bool isNegated(const Expr &expr, Kind operand) {
  return expr.is(Kind::Unary) && expr.text == "-" && expr.operands[0].is(operand);
}

bool isWholeAxis(const Expr &expr) {
  return expr.is(Kind::Slice) &&
         llvm::all_of(expr.operands, [](const Expr &part) { return part.is(Kind::Omitted); });
}

/// `subscripts` with `...` written out as `:`, at the end if it is left out, so that all but `None`
/// match the `rank` axes.
llvm::SmallVector<const Expr *> expand(Emitter &emitter, llvm::ArrayRef<Expr> subscripts,
                                       size_t rank, const std::string &name) {
  static const Expr wholeAxis{.kind = Kind::Slice, .operands = std::vector<Expr>(3)};
  auto number = [&](Kind kind) {
    return llvm::count_if(subscripts, [&](const Expr &each) { return each.is(kind); });
  };
  size_t ellipses = number(Kind::Ellipsis),
         given = subscripts.size() - ellipses - number(Kind::None);
  if (ellipses > 1)
    emitter.fail(Mistake::Subscript, "`...` can stand only once among subscripts");
  if (given > rank || (subscripts.empty() && rank > 0))
    emitter.fail(Mistake::Subscript, quote(name) + " has " + count(rank, "axis", "axes") +
                                         ", but is given " + count(given, "subscript"));
  llvm::SmallVector<const Expr *> expanded;
  for (const Expr &each : subscripts) {
    if (each.is(Kind::Ellipsis))
      expanded.append(rank - given, &wholeAxis);
    else
      expanded.push_back(&each);
  }
  if (!ellipses)
    expanded.append(rank - given, &wholeAxis);
  return expanded;
}

/// One subscript of a tensor. `ir` is null for `None`.
struct Index {
  const Expr *expr = nullptr;
  mlir::Value ir;
  bool gathers = false; ///< It is an integer tile, rather than a scalar or a slice.
  size_t end = 0;       ///< One past the last axis of the result that it runs along.
  Symbol first;         ///< Its first position, unless it gathers.
  int64_t step = 1;

  llvm::ArrayRef<int64_t> shape() const {
    static constexpr int64_t one = 1;
    return ir ? tile::shapeOf(ir.getType()) : one;
  }
};

/// NumPy pairs 1-D subscripts that are equally long, and Tile would cross them.
void checkIsNotAmbiguous(Emitter &emitter, const Tensor &tensor, llvm::ArrayRef<Index> indices) {
  auto sizeOf = [&](const Index &index) { return countOf(emitter, index.shape()).formal(); };
  for (auto [place, first] : llvm::enumerate(indices))
    for (const Index &second : indices.drop_front(place + 1)) {
      if (!first.gathers || !second.gathers || sizeOf(first).distanceFrom(sizeOf(second)) != 0)
        continue;
      emitter.fail(Mistake::Subscript,
                   quote(spell(*first.expr)) + " and " + quote(spell(*second.expr)) +
                       " are equally long, so say what is meant: " +
                       quote(tensor.name + ".at[i, j]") + " pairs them, as NumPy does, and " +
                       quote(tensor.name + "[i[:, None], j]") + " gives a block");
    }
}

/// The shape that `indices` select, and where each stands in it.
Shape arrange(Emitter &emitter, const Tensor &tensor, llvm::MutableArrayRef<Index> indices,
              bool paired) {
  paired |= llvm::any_of(indices, [](const Index &index) { return index.shape().size() > 1; });
  if (!paired && emitter.inFunc() && emitter.language >= Language::Checked)
    checkIsNotAmbiguous(emitter, tensor, indices);
  Shape together, shape;
  for (const Index &index : indices)
    if (paired && index.gathers)
      together = emitter.broadcastShape(together, index.shape());
  size_t togetherEnd = 0;
  for (Index &index : indices) {
    bool joins = paired && index.gathers;
    if (!joins || !togetherEnd)
      llvm::append_range(shape, joins ? together : index.shape());
    if (joins && !togetherEnd)
      togetherEnd = shape.size();
    index.end = joins ? togetherEnd : shape.size();
  }
  return shape;
}

/// What `indices` select, if the launcher can find it.
std::optional<manifest::View> asView(Emitter &emitter, llvm::ArrayRef<Index> indices) {
  manifest::View view;
  for (const Index &index : indices) {
    if (index.ir && (!index.first.knownAtLaunch() || isRagged(countOf(emitter, index.shape()))))
      return std::nullopt;
    for (int64_t extent : index.shape())
      view.axes.push_back({sizeOf(emitter, extent).unclamped().expr(),
                           index.ir ? int(view.start.size()) : -1,
                           manifest::Expr::constant(index.step)});
    if (index.ir)
      view.start.push_back(index.first.simplified().expr());
  }
  return view;
}

} // namespace

static Value subscriptTile(Context &context, const Tile &tile, const Expr &expr) {
  Emitter &emitter = context.emitter;
  const Expr &head = expr.operands.front();
  bool paired = head.is(Kind::Attribute) && head.text == "at";
  llvm::ArrayRef<Expr> subscripts = llvm::ArrayRef(expr.operands).drop_front();
  Tensor standIn{.name = spell(paired ? head.operands[0] : head),
                 .shape = *attributeOf(context, tile, "shape").as<Tuple>()};
  Selection access = accessTensor(context, standIn, subscripts, paired);
  bool moves = false;
  size_t axis = 0;
  for (const Expr *each : expand(emitter, subscripts, tile.shape().size(), standIn.name)) {
    if (each->is(Kind::None))
      continue;
    bool dropsUnitAxis = emitter.inFunc() && !access.shape.empty() && tile.shape()[axis] == 1 &&
                         mlir::matchPattern(access.indices[axis], mlir::m_Zero());
    moves |= !isWholeAxis(*each) && !dropsUnitAxis;
    ++axis;
  }
  auto pick = [&](Emitter &, llvm::ArrayRef<Value> source) -> Value {
    const Tile &whole = *source[0].as<Tile>();
    if (!moves)
      return Tile{whole.type, emitter.reshape(whole.ir, access.shape)};
    mlir::Value picked = emitter.gather(whole.ir, access.indices, access.shape);
    deferChecks(emitter, picked.getDefiningOp(), access.checks);
    if (access.isClamped)
      picked.getDefiningOp()->setAttr(clampedName, emitter.builder.getUnitAttr());
    return Tile{whole.type, picked};
  };
  return emitter.weak.apply(pick, Value(tile));
}

static int64_t stepOf(Context &context, const Expr &slice) {
  const Expr &given = slice.operands[2];
  if (given.is(Kind::Omitted))
    return 1;
  int64_t step = asConstantInteger(context.emitter, evaluate(context, given), "a slice's step");
  if (step == 0)
    context.emitter.fail(Mistake::Subscript, "a slice's step cannot be 0");
  return step;
}

static Value subscriptTuple(Context &context, const Tuple &tuple, llvm::ArrayRef<Expr> subscripts) {
  Emitter &emitter = context.emitter;
  auto size = int64_t(tuple.size());
  auto offset = [&](const Expr &expr, int64_t otherwise) {
    if (expr.is(Kind::Omitted))
      return otherwise;
    int64_t index = asConstantInteger(emitter, evaluate(context, expr), "a tuple's subscript");
    return index < 0 ? index + size : index;
  };
  if (subscripts.size() != 1)
    emitter.fail(Mistake::Subscript, "a tuple takes one subscript");
  const Expr &only = subscripts.front();
  if (only.is(Kind::Slice)) {
    int64_t step = stepOf(context, only), least = step > 0 ? 0 : -1, most = size + least;
    int64_t lo = std::clamp(offset(only.operands[0], step > 0 ? least : most), least, most);
    int64_t hi = std::clamp(offset(only.operands[1], step > 0 ? most : least), least, most);
    Tuple part;
    for (Wide i = lo; step > 0 ? i < hi : i > hi; i += step)
      part.push_back(tuple[size_t(i)]);
    return part;
  }
  int64_t index = offset(only, 0);
  if (index < 0 || index >= size)
    emitter.fail(Mistake::Subscript, quote(spell(only)) + " is outside " + describe(tuple));
  return tuple[index];
}

Value evaluateSubscript(Context &context, const Expr &expr, bool unread, bool mayLeave) {
  Emitter &emitter = context.emitter;
  const Expr &head = expr.operands.front();
  llvm::ArrayRef<Expr> subscripts = llvm::ArrayRef(expr.operands).drop_front();
  bool paired = head.is(Kind::Attribute) && head.text == "at";
  const Expr &whole = paired ? head.operands[0] : head;
  Value base = refer(context, whole);
  if (unread && emitter.inFunc() && base.is<Tile>())
    base = hold(context, spell(whole), *base.as<Tile>(), manifest::Mode::In);
  if (const auto *tensor = base.as<const Tensor *>(); tensor && (unread || !(*tensor)->contents))
    return accessTensor(context, **tensor, subscripts, paired, mayLeave);
  base = read(context, base);
  if (base.isNumeric())
    return subscriptTile(context, asTile(emitter, base), expr);
  if (base.is<Tuple>() && !paired)
    return subscriptTuple(context, *base.as<Tuple>(), subscripts);
  emitter.fail(Mistake::Subscript,
               "cannot subscript " + quote(spell(whole)) + ", which is " + describe(base));
}

static Tile positionOf(Context &context, const Expr &expr, const Tensor &tensor, size_t axis) {
  Emitter &emitter = context.emitter;
  if (isNegated(expr, Kind::Name)) {
    // Counting from the last axis steps round a `...`.
    llvm::ArrayRef<Expr> declared =
        tensor.declared ? llvm::ArrayRef(tensor.declared->shape) : llvm::ArrayRef<Expr>();
    size_t back = tensor.shape.size() - axis;
    std::string extent =
        !tensor.declared ? spellExtents(asExtent(emitter, tensor.shape[axis]), emitter.entry)
        : back <= declared.size() && !declared.take_back(back)[0].is(Kind::Ellipsis)
            ? spell(declared.take_back(back)[0])
            : tensor.name + ".shape[" + std::to_string(axis) + "]";
    emitter.fail(Mistake::Subscript, "only a negative literal counts from the end; write " +
                                         quote(extent + " - " + expr.operands[0].text));
  }
  Value value = evaluate(context, expr);
  if (value.is<Tile>() && value.type() == DType::Bool)
    emitter.fail(Mistake::Type, "a subscript must be an integer, not " + describe(value) +
                                    "; to choose by a mask, write `where(mask, a, b)`");
  Tile index = asIndex(emitter, value, "a subscript");
  if (isNegated(expr, Kind::Integer) && Value(index).constant()->integer() != 0)
    return *binary(emitter, Op::Add, tensor.shape[axis], index).as<Tile>();
  return index;
}

/// The positions, and the first of them.
static std::pair<Tile, Tile> sliceOf(Context &context, const Expr &expr, const Tensor &tensor,
                                     size_t axis, int64_t &step, bool &isClamped) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  llvm::SaveAndRestore inBounds(frame.reads,
                                std::optional(frame.reads.value_or(std::vector<Tile>())));
  auto bound = [&](const Expr &part, const Value &otherwise) {
    Value value = part.is(Kind::Omitted) ? otherwise : positionOf(context, part, tensor, axis);
    return asScalarIndex(emitter, value, "a slice's bound");
  };
  step = stepOf(context, expr);
  const Value &size = tensor.shape[axis];
  Tile lo = bound(expr.operands[0],
                  step > 0 ? Number::of(0) : binary(emitter, Op::Subtract, size, Number::of(1)));
  Tile hi = bound(expr.operands[1], step > 0 ? size : Number::of(-1));
  isClamped = emitter.inParallel() && llvm::any_of(std::array{lo, hi}, [&](const Tile &each) {
                Symbol symbol = emitter.symbolOf(each).simplified();
                return !symbol.knownAtLaunch() && !isRagged(symbol);
              });
  if (isClamped && step != 1)
    emitter.fail(Mistake::Subscript,
                 "a slice whose bounds are elements of tensors has step 1; "
                 "take every other element of that slice, as in `x[lo:hi][::2]`");
  if (isClamped) {
    auto [first, extent] = clampSlice(emitter, lo, hi, asExtent(emitter, size), spell(expr));
    return {{DType::I64, emitter.sequence(first.ir, extent)}, first};
  }
  std::optional<int64_t> length = lengthOf(emitter, lo, hi, step);
  if (!length)
    emitter.fail(Mistake::CompileTime,
                 "the length of " + quote(spell(expr)) + " on axis " + std::to_string(axis) +
                     " of " + quote(tensor.name) + " must be known at compile time" +
                     (isWholeAxis(expr) ? "; make that extent a parameter, or use `arange`" : ""));
  if (*length <= 0 && !emitter.inFunc())
    emitter.fail(Mistake::Shape, quote(spell(expr)) + " is empty, and a tile cannot be");
  return {{DType::I64, emitter.sequence(lo.ir, *length, step)}, lo};
}

Selection accessTensor(Context &context, const Tensor &tensor, llvm::ArrayRef<Expr> subscripts,
                       bool paired, bool mayLeave) {
  Emitter &emitter = context.emitter;
  llvm::SmallVector<Index> indices;
  std::vector<IndexCheck> checks;
  bool isInside = true, clamps = false;
  size_t axis = 0;
  for (const Expr *each : expand(emitter, subscripts, tensor.shape.size(), tensor.name)) {
    Step step(context, each->place.source ? each->place : emitter.place);
    Index &index = indices.emplace_back();
    index.expr = each;
    if (each->is(Kind::None))
      continue;
    bool isSlice = each->is(Kind::Slice), isClamped = false;
    if (isSlice) {
      auto [positions, first] = sliceOf(context, *each, tensor, axis, index.step, isClamped);
      clamps |= isClamped;
      index.ir = positions.ir;
      index.first = emitter.symbolOf(first);
    } else {
      Tile at = positionOf(context, *each, tensor, axis);
      index.ir = at.ir;
      index.gathers = !at.shape().empty();
      index.first = emitter.symbolOf(at);
    }
    if (emitter.inFunc() && !mayLeave && !isClamped && !isWholeAxis(*each))
      isInside &= requireInside(
          emitter,
          {spell(*each), tensor.name, axis, asExtent(emitter, tensor.shape[axis]), index.first,
           countOf(emitter, index.shape()), index.step, isSlice, index.gathers},
          checks);
    ++axis;
  }

  Selection access{&tensor, arrange(emitter, tensor, indices, paired)};
  access.checks = std::move(checks);
  access.isClamped = clamps;
  for (const Index &index : indices) {
    if (!index.ir)
      continue;
    Shape placed(access.shape.size(), 1);
    llvm::copy(index.shape(), placed.begin() + (index.end - index.shape().size()));
    access.indices.push_back(
        index.shape().empty() ? index.ir
                              : emitter.broadcast(emitter.reshape(index.ir, placed), access.shape));
  }
  // The launcher of every language has checked the views that are written.
  if (emitter.inFunc() && (isInside || tensor.mode != manifest::Mode::In))
    access.part = asView(emitter, indices);
  return access;
}

} // namespace tilec::frontend
