//===- EntryCalls.cpp - A func calls a func, or launches a kernel ---------===//
//
// Both bind the callee's parameters and dimensions as a launcher would, but to
// formulas over the caller's. Then a func is inlined, and a kernel is launched.
//
//===----------------------------------------------------------------------===//
#include "frontend/check/EntryCalls.h"

#include "frontend/check/DeclaredShapes.h"
#include "frontend/check/Derivations.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Gradients.h"
#include "frontend/check/Launches.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Signature.h"
#include "frontend/check/Subscripts.h"
#include "frontend/check/Views.h"
#include "frontend/syntax/Advice.h"

namespace tilec::frontend {
namespace {

using manifest::Mode;

bool isElements(const Value &value) { return value.is<Selection>() || value.is<Tile>(); }

/// These two are for a `Selection` or a numeric value.
DType typeOf(const Value &value) {
  return value.is<Selection>() ? value.as<Selection>()->tensor->type : value.type();
}
llvm::ArrayRef<int64_t> shapeOf(const Value &value) {
  return value.is<Selection>() ? value.as<Selection>()->shape : value.shape();
}

std::string mismatch(Emitter &emitter, const Item &callee, const Parameter &parameter,
                     const Value &value) {
  std::string given =
      isElements(value) ? quote(std::string(nameOf(typeOf(value))) + emitter.spell(shapeOf(value)))
                        : describe(value);
  return quote(callee.name) + " takes " + quote(parameter.name + ": " + spell(*parameter.type)) +
         ", and is given " + given;
}

/// Sets what the call leaves open from the arguments' types and compile-time extents.
void infer(Emitter &emitter, const EntryOutline &outline, llvm::ArrayRef<Value> values,
           manifest::Definitions &definitions) {
  for (bool ofTensors : {true, false})
    for (auto [argument, value] : llvm::zip(outline.arguments, values)) {
      if (argument.isTensor != ofTensors || !isElements(value))
        continue;
      if (!argument.typeParameter.empty())
        definitions.try_emplace(argument.typeParameter, typeOf(value));
      Shape known;
      for (int64_t extent : shapeOf(value))
        known.push_back(sizeOf(emitter, extent).constant().value_or(-1));
      definitions.merge(argument.shownBy(known));
    }
}

void checkWritable(Emitter &emitter, const Parameter &parameter, const Value &value) {
  const auto *access = value.as<Selection>();
  std::string start = quote(parameter.name) + " is " + quote(parameter.mode) + ", so it ";
  if (!access || (access->tensor->mode == Mode::In && !access->tensor->declared))
    emitter.fail(Mistake::Mode, start + "takes a written argument, or a temporary made with "
                                        "`empty` or `zeros`, and not a computed value");
  const Tensor &tensor = *access->tensor;
  if (tensor.mode == Mode::In || (tensor.mode == Mode::Out && parameter.mode != "out"))
    emitter.fail(Mistake::Mode, start + "cannot take " + quote(tensor.name) + ", which is " +
                                    (tensor.mode == Mode::In ? "read-only" : "`out`") +
                                    "; declare that `inout`");
  if (!access->part)
    emitter.fail(Mistake::Subscript, start + "takes only subscripts that are slices and scalars, "
                                             "and that are known at launch");
  giveMemory(emitter, tensor);
}

} // namespace

static manifest::Definitions evaluateSettings(Context &context, const EntryOutline &outline,
                                              llvm::ArrayRef<Expr> settings) {
  Emitter &emitter = context.emitter;
  manifest::Definitions definitions;
  for (const Expr &setting : settings) {
    Step step(context, setting.place.source ? setting.place : emitter.place);
    const std::string &name = setting.text;
    if (!setting.is(Expr::Kind::Keyword))
      emitter.fail(Mistake::Call, "square brackets set parameters by name, as in " +
                                      quote(outline.name + "[BLOCK = 128](...)") +
                                      "; a kernel's grid is in its `@grid`");
    if (!llvm::is_contained(outline.parameters, name) &&
        !llvm::is_contained(outline.dimensions, name))
      emitter.fail(Mistake::Call, quote(outline.name) + " has no parameter " + quote(name) +
                                      didYouMean(name, outline.parameters));
    if (!definitions.emplace(name, asSetting(context, name, evaluate(context, setting.operands[0])))
             .second)
      emitter.fail(Mistake::Call, quote(name) + " is given twice");
  }
  return definitions;
}

Value evaluatePassed(Context &context, const Expr &actual) {
  Step step(context, actual.place);
  Value value = actual.is(Expr::Kind::Subscript) ? evaluateSubscript(context, actual, true)
                                                 : refer(context, actual);
  return value.is<const Tensor *>() ? wholeOf(context.emitter, **value.as<const Tensor *>())
                                    : value;
}

// The functions from here to `callEntry` run in the callee's frame.

/// Checks all but the extents, and binds a scalar.
static Value matchArgument(Context &context, const Parameter &parameter,
                           const std::optional<Value> &given) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  const TypeExpr &declared = *parameter.type;
  DType type = evaluateElementType(context, declared);
  Value value = given ? *given : evaluate(context, parameter.value);
  if (declared.isTensor && value.is<None>() && parameter.value.is(Expr::Kind::None))
    return frame.variables[parameter.name] = value;
  std::string message = mismatch(emitter, *frame.item, parameter, value);
  if (!isElements(value) && !value.is<Number>())
    emitter.fail(Mistake::Type, message);
  if (shapeOf(value).size() != extentsOf(context, declared).size())
    emitter.fail(Mistake::Shape, message);
  if (!declared.isTensor || value.is<Number>())
    value = promote(emitter, checkStorable(emitter, loaded(emitter, value), type), type);
  if (typeOf(value) != type)
    emitter.fail(Mistake::Type, message + "; a call never casts a tensor to " + quote(type));
  if (!parameter.mode.empty())
    checkWritable(emitter, parameter, value);
  frame.variables[parameter.name] =
      declared.isTensor ? Unset{Mistake::Unset, "is a tensor with no shape yet"} : value;
  return value;
}

static void bindDimensions(Context &context, const EntryOutline &outline,
                           llvm::ArrayRef<Value> values) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  auto isOpen = [&](const std::string &name) {
    return llvm::is_contained(outline.dimensions, name) && !frame.variables.contains(name);
  };
  auto bind = [&](const Expr &extent, int64_t given) {
    auto solved = solveExtent(context, extent, valueOf(emitter, sizeOf(emitter, given)), isOpen);
    if (!solved)
      return;
    Symbol value = emitter.symbolOf(asTile(emitter, solved->second)).simplified();
    frame.variables[solved->first] = asTile(emitter, valueOf(emitter, value));
    if (!extent.is(Expr::Kind::Name))
      extentOf(emitter, value, true);
  };
  for (bool alone : {true, false})
    for (auto [parameter, value] : llvm::zip_equal(frame.item->arguments, values))
      if (!value.is<None>())
        for (auto [expr, extent] :
             llvm::zip_equal(extentsOf(context, *parameter.type), shapeOf(value)))
          if (expr.is(Expr::Kind::Name) == alone)
            bind(expr, extent);
  for (const std::string &name : outline.dimensions)
    frame.variables.try_emplace(name, Unset{Mistake::Unset, "is given by no argument"});
}

/// A tensor of `type` that is nowhere yet.
static Tensor declaredTensor(Context &context, const std::string &name, const TypeExpr &type,
                             Mode mode) {
  Emitter &emitter = context.emitter;
  Tensor tensor{name, evaluateElementType(context, type), mode};
  tensor.declared = &type;
  for (const Expr &expr : extentsOf(context, type)) {
    Step step(context, expr.place);
    Value size = evaluateExtent(context, expr);
    launchInteger(context, expr, size, "an extent");
    tensor.shape.push_back(size.is<Number>() ? size : asIndex(emitter, size, ""));
  }
  return tensor;
}

static void matchExtents(Context &context, const Parameter &parameter, const Value &value) {
  Emitter &emitter = context.emitter;
  std::string message = mismatch(emitter, *context.frame->item, parameter, value);
  Tensor wanted = declaredTensor(context, parameter.name, *parameter.type, Mode::In);
  for (auto [expr, size, extent] :
       llvm::zip_equal(extentsOf(context, *parameter.type), wanted.shape, shapeOf(value))) {
    Symbol own = emitter.symbolOf(asTile(emitter, size));
    if (own.distanceFrom(sizeOf(emitter, extent)) == 0)
      continue;
    std::string text = spell(expr), meaning = spellExtents(extentOf(emitter, own), emitter.entry);
    std::string full =
        message + (text == meaning ? "" : ", where its " + quote(text) + " is " + quote(meaning));
    if (!requireEqual(emitter, own, sizeOf(emitter, extent), full))
      emitter.fail(Mistake::Shape, full);
  }
}

static Value inlineFunc(Context &context, const EntryOutline &outline,
                        llvm::ArrayRef<Value> values) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  const Item &func = *frame.item;
  // To a `grad` in it, arguments are as independent as they would be in a call from the host.
  bool parts = emitter.differentiates && usesGrad(context, func);
  llvm::SaveAndRestore since(emitter.callStart,
                             parts ? emitter.constant(DType::Bool, 0) : emitter.callStart);
  for (auto [parameter, argument, value] : llvm::zip(func.arguments, outline.arguments, values)) {
    if (!argument.isTensor && parts)
      frame.variables[parameter.name] = setApart(emitter, value);
    if (!argument.isTensor || value.is<None>())
      continue;
    Tensor tensor = declaredTensor(context, parameter.name, *parameter.type, argument.mode);
    const auto *access = value.as<Selection>();
    bool isWhole =
        access && access->part == wholeView(emitter, 0, shapeOf(emitter, *access->tensor));
    if (argument.mode != Mode::In) {
      tensor.place = placeOf(emitter, *access);
      tensor.view = emitView(emitter, tensor.place, tensor.type);
    } else if (isWhole && !parts && access->tensor->mode == Mode::In && !access->tensor->contents) {
      tensor.place = access->tensor->place;
      tensor.view = access->tensor->view;
    } else {
      // What may yet be written is read now, so that the func sees a copy.
      Tile contents = cast(
          emitter, isWhole ? read(context, access->tensor) : loaded(emitter, value), tensor.type);
      contents = parts ? *setApart(emitter, contents).as<Tile>() : contents;
      tensor.contents = retype(emitter, contents, shapeOf(emitter, tensor), Mistake::Shape,
                               mismatch(emitter, func, parameter, value));
    }
    frame.variables[parameter.name] =
        &std::as_const(context.tensors.emplace_back(std::move(tensor)));
  }
  for (const TypeExpr &type : func.results)
    frame.results.push_back(
        &context.tensors.emplace_back(declaredTensor(context, "result", type, Mode::Out)));
  executeBody(context, func);
  checkFuncReturned(context);
  return frame.exits.result.value_or(Value());
}

Value callEntry(Context &context, const Item &callee, llvm::ArrayRef<Expr> settings,
                llvm::ArrayRef<std::optional<Value>> given) {
  Emitter &emitter = context.emitter;
  if (context.combining)
    emitter.fail(Mistake::Call, "`combine` can call only a `def`, not " + quote(callee.name));
  if (emitter.inParallel() && callee.kind == Item::Kind::Kernel)
    emitter.fail(Mistake::Call, "a `parallel` loop cannot launch a kernel, as this call does; so "
                                "do a long `sort` or `topk` before the loop");
  EntryOutline declared = outlineOf(
      callee, context.prelude.find(callee.name) == &callee ? context.prelude : context.file);
  manifest::Definitions definitions = evaluateSettings(context, declared, settings);
  Tuple values;
  for (const std::optional<Value> &value : given)
    values.push_back(value.value_or(Value()));
  infer(emitter, declared, values, definitions);
  return enter(context, callee, [&]() -> Value {
    EntryOutline outline;
    try {
      outline = withLeadingAxes(context, declared, definitions);
      for (const Parameter &parameter : callee.parameters)
        definitions[parameter.name] = bindParameter(context, parameter, definitions);
      for (const std::string &name : outline.dimensions)
        if (definitions.contains(name))
          fixDimension(context, name, definitions.at(name));
    } catch (const Error &error) {
      emitter.fail(Mistake::Call, error.message);
    }
    for (auto [parameter, value, passed] : llvm::zip_equal(callee.arguments, values, given))
      value = matchArgument(context, parameter, passed);
    bindDimensions(context, outline, values);
    for (auto [parameter, value] : llvm::zip_equal(callee.arguments, values))
      if (parameter.type->isTensor && !value.is<None>())
        matchExtents(context, parameter, value);
    if (callee.kind == Item::Kind::Func)
      return inlineFunc(context, outline, values);
    launchKernel(context, declared, definitions, values);
    return {};
  });
}

} // namespace tilec::frontend
