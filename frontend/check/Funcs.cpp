//===- Funcs.cpp - A func's names and results -----------------------------===//
//
// In a func a name is a value, except where it is stored into or passed on. So
// a tensor's name is read each time that it is evaluated, and the few places
// that want the tensor itself ask for it with `refer`.
//
//===----------------------------------------------------------------------===//
#include "frontend/check/Funcs.h"

#include "frontend/check/Expressions.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Names.h"
#include "frontend/check/RepeatedReads.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Views.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {

Value refer(Context &context, const Expr &expr) {
  if (expr.is(Expr::Kind::Call))
    return named(context, spell(expr.operands[0]) + "(...)", evaluate(context, expr));
  if (!expr.is(Expr::Kind::Name) && !expr.is(Expr::Kind::Conditional))
    return evaluate(context, expr);
  Step step(context, expr.place);
  Value value = expr.is(Expr::Kind::Name) ? lookUp(context, expr.text)
                                          : evaluateConditional(context, expr.operands);
  sight(context, expr, value);
  return value;
}

Value read(Context &context, const Value &value) {
  Emitter &emitter = context.emitter;
  if (!emitter.inFunc() || !value.is<const Tensor *>())
    return value;
  const Tensor &tensor = **value.as<const Tensor *>();
  if (tensor.contents)
    return *tensor.contents;
  Tile whole = load(emitter, wholeOf(emitter, tensor));
  if (!tensor.declared)
    whole.origin = Tile::Origin::Filled;
  // One read of a scalar that cannot change makes `arange(p, p + 4)` four long.
  if (tensor.shape.empty() && tensor.mode == manifest::Mode::In && !emitter.inParallel())
    tensor.contents = whole;
  return reuseRead(context, whole);
}

const Tensor *hold(Context &context, const std::string &name, const Tile &contents,
                   manifest::Mode mode) {
  Tensor tensor{name, contents.type, mode, sizesOf(context.emitter, contents.shape())};
  tensor.contents = contents;
  return &context.tensors.emplace_back(std::move(tensor));
}

Value named(Context &context, const std::string &name, const Value &value) {
  const auto *tile = value.as<Tile>();
  if (!context.emitter.inFunc() || context.combining || !tile ||
      tile->origin == Tile::Origin::Computed)
    return value;
  return hold(context, name, *tile, manifest::Mode::InOut);
}

void failBranch(Context &context) {
  context.emitter.fail(
      Mistake::CompileTime,
      "in a `func`, a branch must be decided at compile time; choose between values "
      "with `where`, or make the condition a parameter in square brackets");
}

Value returnFromFunc(Context &context, const Value &value) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  const Item &func = *frame.item;
  const std::vector<TypeExpr> &types = func.results;
  bool several = value.is<Tuple>();
  Tuple values = several ? *value.as<Tuple>() : Tuple(value.is<None>() ? 0 : 1, value);
  if (types.empty() && !values.empty()) {
    std::string list = llvm::join(llvm::map_range(values,
                                                  [&](const Value &each) {
                                                    Tile tile = asTile(emitter, each);
                                                    return std::string(nameOf(tile.type)) +
                                                           emitter.spell(tile.shape());
                                                  }),
                                  ", ");
    emitter.fail(Mistake::Declaration, quote(func.name) + " declares no result; write " +
                                           quote("-> " + (several ? "(" + list + ")" : list)) +
                                           " after its arguments");
  }
  if (values.size() != types.size())
    emitter.fail(Mistake::Exit, quote(func.name) + " declares " + count(types.size(), "result") +
                                    ", but this returns " + std::to_string(values.size()));
  for (auto [each, declared, result] : llvm::zip_equal(values, types, frame.results)) {
    std::string message = quote(func.name) + " must return " + quote(spell(declared)) + ", not " +
                          describe(asNumeric(emitter, each));
    Tile tile = cast(emitter, checkStorable(emitter, each, result->type), result->type);
    each = retype(emitter, tile, shapeOf(emitter, *result), Mistake::Shape, message);
    if (!frame.caller)
      store(emitter, wholeOf(emitter, *result), each);
  }
  return values.empty() ? Value() : values.size() == 1 ? values[0] : values;
}

void checkFuncReturned(Context &context) {
  Frame &frame = *context.frame;
  const Item &func = *frame.item;
  if (!func.results.empty() && !isAlways(frame.exits.returns, true))
    fail(Mistake::Exit, func.place,
         quote(func.name) + " declares " + count(func.results.size(), "result") +
             ", but ends without a `return`");
}

} // namespace tilec::frontend
