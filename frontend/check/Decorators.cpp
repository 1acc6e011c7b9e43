//===- Decorators.cpp - `@grid`, `@hint` and `@tune` ----------------------===//
#include "frontend/check/Decorators.h"

#include "frontend/check/Expressions.h"
#include "frontend/check/Names.h"
#include "frontend/check/Signature.h"
#include "frontend/syntax/Advice.h"
#include "manifest/Hints.h"

namespace tilec::frontend {
namespace {

using manifest::isHint;

/// Whether a parameter whose default is `model` can be set to `value`.
bool suits(const Value &value, const Value &model) {
  std::optional<Number> number = value.constant(), wanted = model.constant();
  if (!number || !wanted)
    return value.is<DType>() && model.is<DType>();
  return number->isBool() == wanted->isBool() && (wanted->isFloat() || !number->isFloat());
}

} // namespace

static void applyGrid(Context &context, llvm::ArrayRef<Expr> extents) {
  Emitter &emitter = context.emitter;
  std::vector<manifest::Expr> &grid = context.instance.signature.grid;
  if (emitter.inFunc())
    emitter.fail(Mistake::Declaration, "a `func` has no `@grid`, as the compiler tiles it; write "
                                       "a `kernel` to choose the grid");
  if (!grid.empty())
    emitter.fail(Mistake::Duplicate, "a kernel has one `@grid`");
  if (extents.empty() || extents.size() > 3)
    emitter.fail(Mistake::Declaration, "a grid has 1 to 3 axes");
  for (const Expr &extent : extents) {
    Step step(context, extent.place);
    grid.push_back(launchInteger(context, extent, evaluate(context, extent), "a grid's extent"));
  }
}

static int hintValue(Context &context, const std::string &name, const Value &value) {
  Emitter &emitter = context.emitter;
  int64_t number = asConstantInteger(emitter, value, "a hint");
  if (manifest::isScheduleHint(name) && !emitter.inFunc())
    emitter.fail(Mistake::Declaration, quote(name) + " is for a `func`; a kernel has no steps");
  if (number < manifest::leastValueOfHint(name) || number > INT32_MAX)
    emitter.fail(Mistake::Range, std::to_string(number) + " is no value for " + quote(name));
  return int(number);
}

static void applyHint(Context &context, const Expr &setting) {
  Emitter &emitter = context.emitter;
  if (!setting.is(Expr::Kind::Keyword) || !isHint(setting.text))
    emitter.fail(Mistake::Declaration,
                 "`@hint` takes `warps=`, `stages=`, `cluster=` and `schedule=`");
  if (!context.instance.hints
           .emplace(setting.text,
                    hintValue(context, setting.text, evaluate(context, setting.operands[0])))
           .second)
    emitter.fail(Mistake::Duplicate, quote(setting.text) + " is given twice");
}

static void listCandidates(Context &context, const Expr &setting) {
  Emitter &emitter = context.emitter;
  Value candidates =
      setting.is(Expr::Kind::Keyword) ? evaluate(context, setting.operands[0]) : Value();
  if (!candidates.is<Tuple>() || candidates.as<Tuple>()->empty())
    emitter.fail(Mistake::Declaration,
                 "`@tune` takes lists of candidates, as in `BLOCK = [64, 128]`");
  std::vector<std::string> parameters;
  llvm::append_range(
      parameters, llvm::map_range(context.frame->item->parameters, std::mem_fn(&Parameter::name)));
  const std::string &name = setting.text;
  bool isParameter = llvm::is_contained(parameters, name);
  if (!isParameter && !isHint(name))
    emitter.fail(Mistake::UnknownName, quote(name) +
                                           " is neither a parameter in square brackets nor a hint" +
                                           adviceForKeyword(name) + didYouMean(name, parameters));
  std::vector<manifest::Value> values;
  for (const Value &candidate : *candidates.as<Tuple>()) {
    if (isParameter && !suits(candidate, lookUp(context, name)))
      emitter.fail(Mistake::Type, describe(candidate) + " is no candidate for " + quote(name) +
                                      ", which is " + describe(lookUp(context, name)));
    values.push_back(isParameter ? asSetting(context, name, candidate)
                                 : int64_t{hintValue(context, name, candidate)});
  }
  if (!context.instance.candidates.emplace(name, std::move(values)).second)
    emitter.fail(Mistake::Duplicate, quote(name) + " is given twice");
}

void applyDecorator(Context &context, const Expr &decorator) {
  Step step(context, decorator.place);
  const std::string &name = decorator.operands[0].text;
  llvm::ArrayRef<Expr> actuals = llvm::ArrayRef(decorator.operands).drop_front();
  if (name == "grid")
    return applyGrid(context, actuals);
  if (name != "hint" && name != "tune")
    context.emitter.fail(Mistake::UnknownName, "unknown decorator " + quote("@" + name) +
                                                   adviceForName(name) +
                                                   didYouMean(name, {"grid", "hint", "tune"}));
  for (const Expr &actual : actuals) {
    Step atActual(context, actual.place);
    name == "hint" ? applyHint(context, actual) : listCandidates(context, actual);
  }
}

} // namespace tilec::frontend
