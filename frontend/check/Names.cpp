//===- Names.cpp - What a name or an attribute means ----------------------===//
#include "frontend/check/Names.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Assignments.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Extents.h"
#include "frontend/check/Funcs.h"
#include "frontend/syntax/Advice.h"

namespace tilec::frontend {

/// The item that `name` means here, if any.
static const Item *findItem(const Context &context, const std::string &name) {
  // The prelude never sees the user's names, nor the user those that it starts with `_`.
  const Emitter &emitter = context.emitter;
  const Item *item = emitter.inPrelude() ? nullptr : context.file.find(name);
  return item || (!emitter.inPrelude() && name.starts_with('_')) ? item
                                                                 : context.prelude.find(name);
}

bool isDeclared(const Context &context, const std::string &name) {
  return context.frame->variables.contains(name) || findItem(context, name) || findConstant(name) ||
         (findBuiltin(name) && (context.emitter.inPrelude() || !name.starts_with('_')));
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
    return found->second;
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
  if (advice.empty()) {
    std::vector<std::string> known;
    llvm::append_range(known, llvm::make_first_range(frame.variables));
    for (const File *each : {&context.file, &context.prelude})
      llvm::append_range(known, llvm::make_first_range(each->positions));
    llvm::append_range(known, builtinNames());
    llvm::erase_if(known, [&](const std::string &each) {
      return each[0] == '_' && !isDeclared(context, each);
    });
    advice = didYouMean(name, known);
  }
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
    if (name == "T")
      return emitter.weak.apply(transpose, read(context, base));
  }
  if (name == "to")
    emitter.fail(Mistake::UnknownName, "`.to` must be called, as in `x.to(f32)`");
  if (name == "at")
    emitter.fail(Mistake::UnknownName, "`.at` must take subscripts, as in `x.at[i, j]`");
  std::string advice = adviceForName(name);
  if (advice.empty())
    advice = findBuiltin(name) || findItem(context, name)
                 ? "; write " + quote(name + "(x, ...)")
                 : didYouMean(name, {"shape", "ndim", "dtype", "T"});
  emitter.fail(Mistake::UnknownName, describe(base) + " has no attribute " + quote(name) + advice);
}

} // namespace tilec::frontend
