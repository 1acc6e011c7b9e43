//===- Funcs.cpp - A func's names, loops and results ----------------------===//
//
// In a func a name is a value, except where it is stored into or passed on. So
// a tensor's name is read each time that it is evaluated, and the few places
// that want the tensor itself ask for it with `refer`.
//
//===----------------------------------------------------------------------===//
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Views.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {

Value Checker::refer(const Expr &expr) {
  if (expr.is(Expr::Kind::Call))
    return named(spell(expr.operands[0]) + "(...)", evaluate(expr));
  if (!expr.is(Expr::Kind::Name) && !expr.is(Expr::Kind::Conditional))
    return evaluate(expr);
  Step step(*this, expr.place);
  return expr.is(Expr::Kind::Name) ? lookUp(expr.text) : conditional(expr.operands);
}

Value Checker::read(const Value &value) {
  if (!emitter.inFunc() || !value.is<const Tensor *>())
    return value;
  const Tensor &tensor = **value.as<const Tensor *>();
  if (tensor.contents)
    return *tensor.contents;
  Tile whole = load(emitter, wholeOf(emitter, tensor));
  if (!tensor.declared)
    whole.origin = Tile::Origin::Filled;
  // One read of a scalar that cannot change makes `arange(p, p + 4)` four long.
  if (tensor.shape.empty() && tensor.mode == manifest::Mode::In)
    tensor.contents = whole;
  return reuseRead(whole);
}

const Tensor *Checker::hold(const std::string &name, const Tile &contents, manifest::Mode mode) {
  Tensor tensor{name, contents.type, mode, sizesOf(emitter, contents.shape())};
  tensor.contents = contents;
  return &tensors.emplace_back(std::move(tensor));
}

Value Checker::named(const std::string &name, const Value &value) {
  const auto *tile = value.as<Tile>();
  if (!emitter.inFunc() || combining || !tile || tile->origin == Tile::Origin::Computed)
    return value;
  return hold(name, *tile, manifest::Mode::InOut);
}

void Checker::failBranch() {
  emitter.fail(Mistake::CompileTime,
               "in a `func`, a branch must be decided at compile time; choose between values "
               "with `where`, or make the condition a parameter in square brackets");
}

void Checker::executeWhileNow(const Statement &statement) {
  Loop loop;
  llvm::SaveAndRestore inLoop(frame->loop, &loop);
  for (size_t mistakesBefore = mistakes.size();
       !isAlways(frame->exits.breaks, true) && mistakes.size() == mistakesBefore; endIteration()) {
    std::optional<Number> goesOn = truthOf(evaluate(statement.exprs[0])).constant();
    if (!goesOn || !isAlways(frame->exits.breaks, false))
      emitter.fail(Mistake::CompileTime, "in a `func`, a loop's condition must be known at compile "
                                         "time; a `kernel` can loop at run time");
    if (!goesOn->integer())
      break;
    execute(statement.body);
  }
  frame->exits.skips = frame->exits.breaks = frame->exits.returns;
}

Value Checker::returnFromFunc(const Value &value) {
  const Item &func = *frame->item;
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
  for (auto [each, declared, result] : llvm::zip_equal(values, types, frame->results)) {
    std::string message = quote(func.name) + " must return " + quote(spell(declared)) + ", not " +
                          describe(asNumeric(emitter, each));
    Tile tile = cast(emitter, checkStorable(emitter, each, result->type), result->type);
    each = retype(emitter, tile, shapeOf(emitter, *result), Mistake::Shape, message);
    if (!frame->caller)
      store(emitter, wholeOf(emitter, *result), each);
  }
  return values.empty() ? Value() : values.size() == 1 ? values[0] : values;
}

void Checker::checkFuncReturned() {
  const Item &func = *frame->item;
  if (!func.results.empty() && !isAlways(frame->exits.returns, true))
    fail(Mistake::Exit, func.place,
         quote(func.name) + " declares " + count(func.results.size(), "result") +
             ", but ends without a `return`");
}

} // namespace tilec::frontend
