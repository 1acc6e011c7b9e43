//===- Names.cpp - What a name or an attribute means ----------------------===//
#include "frontend/check/Names.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Assignments.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Extents.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Variables.h"
#include "frontend/syntax/Advice.h"

#include <cmath>

namespace tilec::frontend {

const Item *findItem(const Context &context, const std::string &name) {
  // The prelude never sees the user's names, nor the user those that it starts with `_`.
  const Emitter &emitter = context.emitter;
  const Item *item = emitter.inPrelude() ? nullptr : context.file.find(name);
  return item || (!emitter.inPrelude() && name.starts_with('_')) ? item
                                                                 : context.prelude.find(name);
}

static bool isDeclared(const Context &context, const std::string &name) {
  return context.frame->variables.contains(name) || findItem(context, name) || findConstant(name) ||
         (findBuiltin(name) && (context.emitter.inPrelude() || !name.starts_with('_')));
}

bool isUnbound(const Context &context, const std::string &name) {
  const Item *item = findItem(context, name);
  bool isTaken = item && (item->kind == Item::Kind::Const || item != context.prelude.find(name));
  return !isTaken && !context.frame->variables.contains(name) && !findConstant(name);
}

std::optional<Value> findMethod(const Context &context, const std::string &name) {
  // A variable that cannot be called hides no method, so `mean = x.mean()` may come before
  // `y.mean()`.
  const Scope &variables = context.frame->variables;
  if (auto found = variables.find(name);
      found != variables.end() &&
      (found->second.is<const Item *>() || found->second.is<const Builtin *>()))
    return found->second;
  const Item *own = findItem(context, name);
  if (own && (own->kind == Item::Kind::Helper ||
              (own->kind != Item::Kind::Const && context.emitter.inFunc())))
    return own;
  if (name.starts_with('_'))
    return std::nullopt;
  if (const Item *item = context.prelude.find(name))
    return item;
  return findBuiltin(name) ? std::optional<Value>(findBuiltin(name)) : std::nullopt;
}

/// `first`, and then every item and built-in that can be used here.
static std::vector<std::string> knownNames(const Context &context,
                                           llvm::ArrayRef<std::string> first) {
  std::vector<std::string> known = first;
  for (const File *each : {&context.file, &context.prelude})
    llvm::append_range(known, llvm::make_first_range(each->positions));
  llvm::append_range(known, builtinNames());
  llvm::erase_if(known, [&](const std::string &each) {
    return each[0] == '.' || (each[0] == '_' && !isDeclared(context, each));
  });
  return known;
}

Value lookUp(Context &context, const std::string &name) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  if (auto found = frame.variables.find(name); found != frame.variables.end()) {
    const auto *unset = found->second.as<Unset>();
    if (unset && !frame.caller && context.spoiled.contains(name))
      throw Consequence();
    if (unset)
      emitter.fail(unset->kind, quote(name) + " " + unset->reason);
    noteRead(context, name);
    Value value = found->second;
    for (Tile *tile : tilesOf(value))
      tile->isProduct = false;
    return value;
  }
  const Item *item = findItem(context, name);
  if (item && item->kind != Item::Kind::Const &&
      (item->kind == Item::Kind::Helper || emitter.inFunc()))
    return item;
  if (item && item->kind != Item::Kind::Const)
    emitter.fail(Mistake::Call, quote(name) + " is an entry; a kernel can call only a `def`");
  if (item)
    return enter(context, *item, [&] {
      Value value = evaluate(context, item->value);
      if (value.is<Tile>() && !value.constant())
        fail(Mistake::CompileTime, item->place, quote(name) + " must be known at compile time");
      return value;
    });
  if (std::optional<Value> constant = findConstant(name))
    return *constant;
  if (isDeclared(context, name))
    return findBuiltin(name);

  std::string advice = adviceForName(name);
  for (const Frame *outer = frame.caller; outer && advice.empty(); outer = outer->caller)
    if (outer->variables.contains(name) && context.prelude.find(outer->item->name) != outer->item)
      advice = "; a helper does not see its caller's names, so pass it as an argument";
  if (advice.empty() && name == "T")
    advice = "; for a type, declare the parameter `[T = f32]`, or use a tensor's `x.dtype`";
  if (advice.empty())
    advice = didYouMean(
        name, knownNames(context, llvm::to_vector(llvm::make_first_range(frame.variables))));
  emitter.fail(Mistake::UnknownName, "unknown name " + quote(name) + advice);
}

void rejectModule(Context &context, const Expr &expr) {
  const Expr *root = &expr;
  while (root->is(Expr::Kind::Attribute))
    root = &root->operands[0];
  if (!root->is(Expr::Kind::Name) || !isPythonModule(root->text) || isDeclared(context, root->text))
    return;
  std::string advice = adviceForName(expr.text);
  if (advice.empty())
    advice = "; built-ins have no prefix" +
             (isDeclared(context, expr.text) ? ", so write " + quote(expr.text) : "");
  fail(Mistake::UnknownName, root->place,
       "there is no " + quote(spell(expr)) + " in Tile" + advice);
}

/// `T.max`, `T.min` or `T.eps`.
static std::optional<Number> limitOf(Emitter &emitter, DType type, const std::string &name) {
  bool largest = name == "max";
  if (auto real = mlir::dyn_cast<mlir::FloatType>(emitter.irType(type))) {
    const llvm::fltSemantics &format = real.getFloatSemantics();
    if (name == "eps")
      return Number{std::ldexp(1.0, 1 - int(llvm::APFloat::semanticsPrecision(format)))};
    if (largest || name == "min")
      return Number{llvm::APFloat::getLargest(format, /*Negative=*/!largest).convertToDouble()};
  }
  if (name == "eps")
    emitter.fail(Mistake::Type, "only a float type has `eps`, not " + quote(type));
  if (!largest && name != "min")
    return std::nullopt;
  if (type == DType::Bool)
    return Number{largest};
  Wide end = Wide{1} << (bitsOf(type) - isSigned(type));
  return Number{largest ? end - 1 : isSigned(type) ? -end : Wide{0}};
}

Value attributeOf(Context &context, const Value &base, const std::string &name) {
  Emitter &emitter = context.emitter;
  const Tensor *tensor = base.is<const Tensor *>() ? *base.as<const Tensor *>() : nullptr;
  if (tensor || base.isNumeric()) {
    frontend::Tuple shape = tensor ? tensor->shape : sizesOf(emitter, base.shape());
    if (name == "shape")
      return shape;
    if (name == "ndim")
      return Number::of(shape.size());
    if (name == "dtype")
      return tensor ? tensor->type : base.type();
    if (name == "T" || name == "mT")
      return emitter.weak.apply(transpose, read(context, base));
  }
  if (const auto *type = base.as<DType>())
    if (std::optional<Number> limit = limitOf(emitter, *type, name))
      return *limit;
  if (name == "to")
    emitter.fail(Mistake::UnknownName, "`.to` must be called, as in `x.to(f32)`");
  if (name == "at")
    emitter.fail(Mistake::UnknownName, "`.at` must take subscripts, as in `x.at[i, j]`");
  std::string advice = adviceForName(name);
  if (advice.empty())
    advice = findMethod(context, name)
                 ? "; call it, as in " + quote("x." + name + "()")
                 : didYouMean(name, knownNames(context, {"shape", "ndim", "dtype", "T"}));
  emitter.fail(Mistake::UnknownName, describe(base) + " has no attribute " + quote(name) + advice);
}

} // namespace tilec::frontend
