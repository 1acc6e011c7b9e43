//===- Calls.cpp - Casts, built-ins, and inlining helpers -----------------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Checker.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

constexpr size_t maxNotes = 8;

struct Formal {
  llvm::StringRef name;
  bool optional;
  bool positional = true;
};

llvm::SmallVector<Formal> formalsOf(const Builtin &builtin) {
  llvm::SmallVector<Formal> formals;
  bool positional = true;
  for (llvm::StringRef word : llvm::split(builtin.parameters, ", ")) {
    if (word == "*")
      positional = false;
    else
      formals.push_back({word.rtrim('='), word.ends_with("="), positional});
  }
  return formals;
}

/// Matches a call's arguments to `formals`, evaluating them in the order in which they are written.
std::vector<std::optional<Value>>
matchArguments(Emitter &emitter, std::string_view callee, llvm::ArrayRef<Formal> formals,
               llvm::ArrayRef<Expr> actuals,
               llvm::function_ref<Value(const Expr &, size_t)> evaluate) {
  std::vector<std::optional<Value>> values(formals.size());
  bool afterKeyword = false;
  for (auto [index, actual] : llvm::enumerate(actuals)) {
    size_t slot = index;
    bool keyword = actual.is(Expr::Kind::Keyword);
    if (keyword) {
      const std::string &name = actual.text;
      slot =
          llvm::find_if(formals, [&](Formal each) { return each.name == name; }) - formals.begin();
      if (slot == formals.size())
        fail(Mistake::Call, actual.place, quote(callee) + " has no parameter " + quote(name));
      if (values[slot])
        fail(Mistake::Call, actual.place, quote(name) + " is given twice");
    } else if (afterKeyword) {
      fail(Mistake::Call, actual.place,
           "an argument with no keyword cannot follow one that has one");
    } else if (slot >= formals.size()) {
      fail(Mistake::Call, actual.place,
           quote(callee) + " takes " + count(formals.size(), "argument") + ", not " +
               std::to_string(actuals.size()));
    } else if (!formals[slot].positional) {
      fail(Mistake::Call, actual.place,
           quote(callee) + " takes this by keyword, as in " +
               quote(formals[slot].name.str() + "="));
    }
    afterKeyword = keyword;
    values[slot] = evaluate(keyword ? actual.operands[0] : actual, slot);
  }
  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (!value && !formal.optional)
      emitter.fail(Mistake::Call, quote(callee) + " needs its argument " + quote(formal.name));
  return values;
}

} // namespace

Value Checker::call(const Expr &expr) {
  const Expr &callee = expr.operands.front();
  llvm::ArrayRef<Expr> actuals = llvm::ArrayRef(expr.operands).drop_front();
  auto onlyArgument = [&](std::string_view name, llvm::StringRef formal) {
    return *matchArguments(emitter, name, Formal{formal, false}, actuals,
                           [&](const Expr &actual, size_t) { return evaluate(actual); })[0];
  };
  if (callee.is(Expr::Kind::Attribute) && callee.text == "to") {
    Value value = evaluate(callee.operands[0]);
    return cast(emitter, value, asType(emitter, onlyArgument("to", "T")));
  }
  Value target = evaluate(callee);
  if (const auto *type = target.as<DType>())
    return cast(emitter, onlyArgument(spell(callee), "x"), *type);
  if (const auto *builtin = target.as<const Builtin *>())
    return callBuiltin(**builtin, actuals);
  if (const auto *helper = target.as<const Item *>())
    return callHelper(**helper, actuals);
  emitter.fail(Mistake::Call,
               "cannot call " + quote(spell(callee)) + ", which is " + describe(target));
}

Value Checker::callBuiltin(const Builtin &builtin, llvm::ArrayRef<Expr> actuals) {
  if (!builtin.emit)
    emitter.fail(Mistake::Call, quote(builtin.name) + " can stand only after `for ... in`");
  llvm::SmallVector<Formal> formals = formalsOf(builtin);
  auto evaluateActual = [&](const Expr &actual, size_t slot) -> Value {
    if (formals[slot].name != "elements")
      return evaluate(actual);
    Step step(*this, actual.place);
    Value access = actual.is(Expr::Kind::Subscript) ? subscript(actual) : Value();
    if (!access.is<Access>())
      emitter.fail(Mistake::Call,
                   quote(builtin.name) + " takes a tensor with its subscripts, such as `x[i]`");
    return access;
  };
  Tuple values;
  for (std::optional<Value> &value :
       matchArguments(emitter, builtin.name, formals, actuals, evaluateActual))
    values.push_back(value.value_or(Value()));
  return builtin.emit(emitter, values);
}

Value Checker::callHelper(const Item &helper, llvm::ArrayRef<Expr> actuals) {
  llvm::SmallVector<Formal> formals;
  for (const Parameter &parameter : helper.arguments)
    formals.push_back({parameter.name, !parameter.value.is(Expr::Kind::Omitted)});
  auto values = matchArguments(emitter, helper.name, formals, actuals,
                               [&](const Expr &actual, size_t) { return evaluate(actual); });
  return enter(helper, [&] {
    for (auto [parameter, value] : llvm::zip_equal(helper.arguments, values)) {
      Step step(*this, parameter.place);
      if (parameter.type)
        emitter.unsupported("types on a helper's parameters");
      frame->variables[parameter.name] = value ? *value : evaluate(parameter.value);
    }
    execute(helper.body);
    return frame->result.value_or(Value());
  });
}

Value Checker::enter(const Item &item, Thunk body) {
  for (const Frame *outer = frame; outer; outer = outer->caller)
    if (outer->item == &item)
      emitter.fail(Mistake::Recursion, quote(item.name) + " is defined in terms of itself");
  Place site = emitter.place;
  Frame inner{&item, frame};
  llvm::SaveAndRestore inFrame(frame, &inner);
  llvm::SaveAndRestore<mlir::LocationAttr> atSite(emitter.caller, emitter.location());
  try {
    return body();
  } catch (Diagnostic &mistake) {
    if (mistake.place.source == prelude.source.get())
      mistake.place = site;
    else if (mistake.notes.size() < maxNotes && site.source == file.source.get())
      mistake.notes.push_back({site, quote(item.name) + " is used here"});
    throw;
  }
}

} // namespace tilec::frontend
