//===- Calls.cpp - Casts, built-ins, and inlining helpers -----------------===//
#include "frontend/check/Calls.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Assignments.h"
#include "frontend/check/DeclaredShapes.h"
#include "frontend/check/EntryCalls.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Gradients.h"
#include "frontend/check/Names.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Subscripts.h"
#include "frontend/syntax/Advice.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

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
    else if (!word.empty())
      formals.push_back({word.rtrim('='), word.ends_with("="), positional});
  }
  return formals;
}

std::string closestKeyword(const std::string &name, llvm::ArrayRef<Formal> formals) {
  std::vector<std::string> names;
  for (const Formal &formal : formals)
    names.push_back(formal.name.str());
  std::string advice = adviceForKeyword(name);
  return advice.empty() ? didYouMean(name, names) : advice;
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
        fail(Mistake::Call, actual.place,
             quote(callee) + " has no parameter " + quote(name) + closestKeyword(name, formals));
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

bool isEntry(const Value &value) {
  return value.is<const Item *>() && (*value.as<const Item *>())->kind != Item::Kind::Helper;
}

/// The arguments of `f(x, ...)`, given those of `x.f(...)`.
std::vector<Expr> withReceiver(const Expr &receiver, const Value &method,
                               llvm::ArrayRef<Expr> actuals) {
  std::vector<Expr> all = {receiver};
  std::string_view name = method.is<const Builtin *>() ? (*method.as<const Builtin *>())->name : "";
  llvm::ArrayRef<Expr> plain =
      actuals.take_until([](const Expr &each) { return each.is(Expr::Kind::Keyword); });
  if ((name == "reshape" || name == "permute") && plain.size() > 1)
    all.push_back({Expr::Kind::Tuple, plain[0].place, "", plain});
  else if ((name == "max" || name == "min") && plain.size() == 1)
    all.push_back({Expr::Kind::Keyword, plain[0].place, "axis", plain});
  llvm::append_range(all, actuals.drop_front(all.size() > 1 ? plain.size() : 0));
  return all;
}

} // namespace

Value evaluateCall(Context &context, const Expr &expr) {
  Emitter &emitter = context.emitter;
  const Expr &callee = expr.operands.front();
  llvm::ArrayRef<Expr> actuals = llvm::ArrayRef(expr.operands).drop_front();
  if (callee.is(Expr::Kind::Subscript) && callee.operands[0].is(Expr::Kind::Name))
    if (Value base = refer(context, callee.operands[0]); isEntry(base))
      return callValue(context, base, spell(callee), actuals, {},
                       llvm::ArrayRef(callee.operands).drop_front());
  if (callee.is(Expr::Kind::Attribute) && callee.text != "to" && callee.text != "dtype")
    if (std::optional<Value> method = findMethod(context, callee.text)) {
      rejectModule(context, callee);
      sight(context, callee, *method);
      return callValue(context, *method, callee.text,
                       withReceiver(callee.operands[0], *method, actuals));
    }
  if (!callee.is(Expr::Kind::Attribute) || callee.text != "to")
    return callValue(context, evaluate(context, callee), spell(callee), actuals);
  Value value = evaluate(context, callee.operands[0]);
  auto type = matchArguments(emitter, "to", Formal{"T", false}, actuals,
                             [&](const Expr &actual, size_t) { return evaluate(context, actual); });
  return cast(emitter, value, asType(emitter, *type[0]));
}

static Value evaluateElements(Context &context, const Expr &actual, std::string_view callee) {
  Step step(context, actual.place);
  // Evaluating anything else first explains pointer arithmetic.
  Value access =
      actual.is(Expr::Kind::Subscript)
          ? evaluateSubscript(context, actual, true, callee == "load" || callee == "store")
          : evaluate(context, actual);
  if (!access.is<Selection>())
    context.emitter.fail(Mistake::Call,
                         quote(callee) + " takes a tensor with its subscripts, such as `x[i]`");
  return access;
}

/// Checks `value` against its parameter's type, and binds the new names in that type.
static Value matchType(Context &context, const Parameter &parameter, Value value) {
  Emitter &emitter = context.emitter;
  const TypeExpr &declared = *parameter.type;
  std::string message = quote(parameter.name) + " must be " + quote(spell(declared));
  auto check = [&](bool matches) {
    const auto *tensor = value.as<const Tensor *>();
    if (!matches)
      emitter.fail(Mistake::Type, message + ", not " + describe(value) +
                                      (tensor && (*tensor)->declared
                                           ? ", which is " + quote(spell(*(*tensor)->declared)) +
                                                 " with elements of " + quote((*tensor)->type)
                                           : ""));
  };
  auto isOpen = [&](const std::string &name) { return isUnbound(context, name); };
  auto bind = [&](const Expr &expr, const Value &actual) {
    if (auto solved = solveExtent(context, expr, actual, isOpen))
      context.frame->variables.insert(*solved);
  };
  check(value.isNumeric() || (declared.isTensor && value.is<const Tensor *>()));
  bind(declared.element, attributeOf(context, value, "dtype"));
  DType type = evaluateElementType(context, declared);
  if (value.is<Number>())
    value = promote(emitter, checkStorable(emitter, value, type), type);
  check(*attributeOf(context, value, "dtype").as<DType>() == type);
  if (!declared.isTensor)
    return value;
  Tuple shape = *attributeOf(context, value, "shape").as<Tuple>();
  if (!declared.shape.empty() && declared.shape[0].is(Expr::Kind::Ellipsis))
    setLeadingAxes(context, std::ssize(shape) + 1 - std::ssize(declared.shape));
  std::vector<Expr> extents = extentsOf(context, declared);
  check(shape.size() == extents.size());
  for (auto [expr, actual] : llvm::zip_equal(extents, shape)) {
    bind(expr, actual);
    Tile extent = asScalarIndex(emitter, evaluateExtent(context, expr), "an extent");
    std::optional<int64_t> excess =
        emitter.symbolOf(extent).distanceFrom(emitter.symbolOf(asTile(emitter, actual)));
    check(excess.value_or(0) == 0);
    // Only a branch can keep a wrong shape from being used, so a loop leaves the check to the
    // launch.
    mlir::Operation *around = emitter.builder.getBlock()->getParentOp();
    while (mlir::isa<mlir::scf::ForOp>(around))
      around = around->getParentOp();
    if (!excess)
      require(context, binary(emitter, Op::Equal, extent, actual), message,
              around == emitter.entry->getParentOp());
  }
  return value;
}

static Value callHelper(Context &context, const Item &helper,
                        llvm::ArrayRef<std::optional<Value>> values) {
  Emitter &emitter = context.emitter;
  const Statement *around = context.frame->statement;
  bool isDiscarded = around && around->kind == Statement::Kind::Evaluate &&
                     around->exprs[0].place == emitter.place;
  return enter(context, helper, [&] {
    context.frame->isDiscarded = isDiscarded;
    for (auto [parameter, given] : llvm::zip_equal(helper.arguments, values)) {
      Step step(context, parameter.place);
      Value value = given ? *given : evaluate(context, parameter.value);
      // The prelude writes to no argument, and may ask an `out` one for its shape.
      const auto *tensor = value.as<const Tensor *>();
      if (emitter.inPrelude() ? tensor && (*tensor)->mode != manifest::Mode::Out
                              : parameter.type && !parameter.type->isTensor)
        value = read(context, value);
      bool absent = value.is<None>() && parameter.value.is(Expr::Kind::None);
      context.frame->variables[parameter.name] =
          parameter.type && !absent ? matchType(context, parameter, value) : value;
    }
    Value result = withRule(context, helper, [&] {
      execute(context, helper.body);
      return context.frame->exits.result.value_or(Value());
    });
    checkUpdatesAreRead(context);
    if (!result.is<None>() && !isAlways(context.frame->exits.returns, true))
      fail(Mistake::Exit, helper.place,
           quote(helper.name) + " returns " + describe(result) +
               " on some paths, and nothing on others");
    return result;
  });
}

Value callValue(Context &context, const Value &target, const std::string &name,
                llvm::ArrayRef<Expr> actuals, llvm::ArrayRef<Value> given,
                llvm::ArrayRef<Expr> settings) {
  Emitter &emitter = context.emitter;
  auto match = [&](std::string_view callee, llvm::ArrayRef<Formal> formals) {
    return matchArguments(emitter, callee, formals, actuals, [&](const Expr &actual, size_t slot) {
      if (target.is<const Builtin *>() && formals[slot].name == "elements")
        return evaluateElements(context, actual, callee);
      if (!given.empty())
        return given[slot];
      if (target.is<const Builtin *>() && callee == "grad" && slot == 1)
        return evaluateVariables(context, actual);
      return isEntry(target) ? evaluatePassed(context, actual)
             : target.is<const Item *>() || formals[slot].name == "whole"
                 ? refer(context, actual)
                 : evaluate(context, actual);
    });
  };
  if (const auto *type = target.as<DType>())
    return cast(emitter, *match(name, Formal{"x", false})[0], *type);
  if (const auto *helper = target.as<const Item *>()) {
    llvm::SmallVector<Formal> formals;
    for (const Parameter &parameter : (*helper)->arguments)
      formals.push_back({parameter.name, !parameter.value.is(Expr::Kind::Omitted)});
    std::vector<std::optional<Value>> values = match((*helper)->name, formals);
    if (isEntry(target))
      return callEntry(context, **helper, settings, values);
    // The prelude may send a weak float through memory, as a sort does, and a rule hides it.
    Tuple present;
    for (const std::optional<Value> &value : values)
      present.push_back(value.value_or(Value()));
    bool hasRule = emitter.differentiates && !(*helper)->decorators.empty();
    if ((context.prelude.find((*helper)->name) != *helper && !hasRule) ||
        !emitter.weak.holds(present))
      return callHelper(context, **helper, values);
    auto withOperands = [&](Emitter &, llvm::ArrayRef<Value> operands) {
      for (auto [value, operand] : llvm::zip_equal(values, operands))
        value = value ? std::optional(operand) : std::nullopt;
      return callHelper(context, **helper, values);
    };
    return emitter.weak.apply(withOperands, present);
  }
  if (!target.is<const Builtin *>())
    emitter.fail(Mistake::Call,
                 "cannot call " + quote(name) + ", which is " + describe(target) +
                     (name == "T" ? "; a type and an axis cannot share the name" : ""));

  const Builtin &builtin = **target.as<const Builtin *>();
  if (!builtin.emit)
    emitter.fail(Mistake::Call, quote(builtin.name) + " can stand only after `for ... in`");
  bool variadic = builtin.parameters == "...";
  Tuple values;
  for (std::optional<Value> &value :
       match(builtin.name, variadic ? llvm::SmallVector<Formal>(actuals.size(), {"", false})
                                    : formalsOf(builtin)))
    values.push_back(value.value_or(Value()));
  bool largest = llvm::StringRef(builtin.name) == "max";
  if (context.combining && (largest || llvm::StringRef(builtin.name) == "min") &&
      actuals.size() == 2 && !values[1].is<None>())
    return binary(emitter, largest ? Op::Max : Op::Min, values[0], values[1]);
  return emitter.weak.apply(builtin.emit, variadic ? Tuple(1, values) : values);
}

} // namespace tilec::frontend
