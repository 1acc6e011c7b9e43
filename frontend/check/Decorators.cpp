//===- Decorators.cpp - `@grid`, `@hint` and `@tune` ----------------------===//
#include "frontend/check/Checker.h"
#include "frontend/syntax/Advice.h"

namespace tilec::frontend {
namespace {

bool isHint(const std::string &name) {
  return llvm::is_contained({"warps", "stages", "cluster"}, name);
}

/// Whether a parameter whose default is `model` can be set to `value`.
bool suits(const Value &value, const Value &model) {
  std::optional<Number> number = value.constant(), wanted = model.constant();
  if (!number || !wanted)
    return value.is<DType>() && model.is<DType>();
  return number->isBool() == wanted->isBool() && (wanted->isFloat() || !number->isFloat());
}

} // namespace

void Checker::applyDecorator(const Expr &decorator) {
  Step step(*this, decorator.place);
  const std::string &name = decorator.operands[0].text;
  llvm::ArrayRef<Expr> actuals = llvm::ArrayRef(decorator.operands).drop_front();
  if (name == "grid")
    return applyGrid(actuals);
  if (name != "hint" && name != "tune")
    emitter.fail(Mistake::UnknownName, "unknown decorator " + quote("@" + name) +
                                           adviceForName(name) +
                                           didYouMean(name, {"grid", "hint", "tune"}));
  for (const Expr &actual : actuals) {
    Step atActual(*this, actual.place);
    name == "hint" ? applyHint(actual) : listCandidates(actual);
  }
}

void Checker::applyGrid(llvm::ArrayRef<Expr> extents) {
  std::vector<manifest::Expr> &grid = instance.signature.grid;
  if (emitter.inFunc())
    emitter.fail(Mistake::Declaration, "a `func` has no `@grid`, as the compiler tiles it; write "
                                       "a `kernel` to choose the grid");
  if (!grid.empty())
    emitter.fail(Mistake::Duplicate, "a kernel has one `@grid`");
  if (extents.empty() || extents.size() > 3)
    emitter.fail(Mistake::Declaration, "a grid has 1 to 3 axes");
  for (const Expr &extent : extents) {
    Step step(*this, extent.place);
    grid.push_back(launchInteger(extent, evaluate(extent), "a grid's extent"));
  }
}

void Checker::applyHint(const Expr &setting) {
  if (!setting.is(Expr::Kind::Keyword) || !isHint(setting.text))
    emitter.fail(Mistake::Declaration, "`@hint` takes `warps=`, `stages=` and `cluster=`");
  if (!instance.hints.emplace(setting.text, hintValue(setting.text, evaluate(setting.operands[0])))
           .second)
    emitter.fail(Mistake::Duplicate, quote(setting.text) + " is given twice");
}

void Checker::listCandidates(const Expr &setting) {
  Value candidates = setting.is(Expr::Kind::Keyword) ? evaluate(setting.operands[0]) : Value();
  if (!candidates.is<Tuple>() || candidates.as<Tuple>()->empty())
    emitter.fail(Mistake::Declaration,
                 "`@tune` takes lists of candidates, as in `BLOCK = [64, 128]`");
  std::vector<std::string> parameters;
  llvm::append_range(parameters,
                     llvm::map_range(frame->item->parameters, std::mem_fn(&Parameter::name)));
  const std::string &name = setting.text;
  bool isParameter = llvm::is_contained(parameters, name);
  if (!isParameter && !isHint(name))
    emitter.fail(Mistake::UnknownName, quote(name) +
                                           " is neither a parameter in square brackets nor a hint" +
                                           adviceForKeyword(name) + didYouMean(name, parameters));
  std::vector<manifest::Value> values;
  for (const Value &candidate : *candidates.as<Tuple>()) {
    if (isParameter && !suits(candidate, lookUp(name)))
      emitter.fail(Mistake::Type, describe(candidate) + " is no candidate for " + quote(name) +
                                      ", which is " + describe(lookUp(name)));
    values.push_back(isParameter ? asSetting(name, candidate)
                                 : int64_t{hintValue(name, candidate)});
  }
  if (!instance.candidates.emplace(name, std::move(values)).second)
    emitter.fail(Mistake::Duplicate, quote(name) + " is given twice");
}

int Checker::hintValue(const std::string &name, const Value &value) {
  int64_t number = asConstantInteger(emitter, value, "a hint");
  if (number < 1 || number > INT32_MAX)
    emitter.fail(Mistake::Range, std::to_string(number) + " is no value for " + quote(name));
  return int(number);
}

} // namespace tilec::frontend
