//===- EntryCalls.cpp - A func calls a func, or launches a kernel ---------===//
//
// Both bind the callee's parameters and dimensions as a launcher would, but to
// formulas over the caller's. Then a func is inlined, and a kernel is compiled
// by a checker of its own.
//
//===----------------------------------------------------------------------===//
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Views.h"
#include "frontend/syntax/Advice.h"

namespace tilec::frontend {
namespace {

using manifest::Mode;

constexpr size_t maxKernels = 256;

bool isElements(const Value &value) { return value.is<Selection>() || value.is<Tile>(); }

/// These two are for a `Selection` or a numeric value.
DType typeOf(const Value &value) {
  return value.is<Selection>() ? value.as<Selection>()->tensor->type : value.type();
}
llvm::ArrayRef<int64_t> shapeOf(const Value &value) {
  return value.is<Selection>() ? value.as<Selection>()->shape : value.shape();
}

Value loaded(Emitter &emitter, const Value &value) {
  return value.is<Selection>() ? load(emitter, *value.as<Selection>()) : value;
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
      for (auto [name, extent] : llvm::zip(argument.axisParameters, shapeOf(value)))
        if (std::optional<int64_t> size = sizeOf(emitter, extent).constant(); size && !name.empty())
          definitions.try_emplace(name, *size);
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

manifest::Definitions Checker::evaluateSettings(const EntryOutline &outline,
                                                llvm::ArrayRef<Expr> settings) {
  manifest::Definitions definitions;
  for (const Expr &setting : settings) {
    Step step(*this, setting.place.source ? setting.place : emitter.place);
    const std::string &name = setting.text;
    if (!setting.is(Expr::Kind::Keyword))
      emitter.fail(Mistake::Call, "square brackets set parameters by name, as in " +
                                      quote(outline.name + "[BLOCK = 128](...)") +
                                      "; a kernel's grid is in its `@grid`");
    if (!llvm::is_contained(outline.parameters, name) &&
        !llvm::is_contained(outline.dimensions, name))
      emitter.fail(Mistake::Call, quote(outline.name) + " has no parameter " + quote(name) +
                                      didYouMean(name, outline.parameters));
    if (!definitions.emplace(name, asSetting(name, evaluate(setting.operands[0]))).second)
      emitter.fail(Mistake::Call, quote(name) + " is given twice");
  }
  return definitions;
}

Value Checker::evaluatePassed(const Expr &actual) {
  Step step(*this, actual.place);
  Value value = actual.is(Expr::Kind::Subscript) ? subscript(actual, true) : refer(actual);
  return value.is<const Tensor *>() ? wholeOf(emitter, **value.as<const Tensor *>()) : value;
}

Value Checker::callEntry(const Item &callee, llvm::ArrayRef<Expr> settings,
                         llvm::ArrayRef<std::optional<Value>> given) {
  if (combining)
    emitter.fail(Mistake::Call, "`combine` can call only a `def`, not " + quote(callee.name));
  EntryOutline outline = outlineOf(callee, prelude.find(callee.name) == &callee ? prelude : file);
  manifest::Definitions definitions = evaluateSettings(outline, settings);
  Tuple values;
  for (const std::optional<Value> &value : given)
    values.push_back(value.value_or(Value()));
  infer(emitter, outline, values, definitions);
  return enter(callee, [&]() -> Value {
    try {
      for (const Parameter &parameter : callee.parameters)
        definitions[parameter.name] = bindParameter(parameter, definitions);
      for (const std::string &name : outline.dimensions)
        if (definitions.contains(name))
          fixDimension(name, definitions.at(name));
    } catch (const Error &error) {
      emitter.fail(Mistake::Call, error.message);
    }
    for (auto [parameter, value, passed] : llvm::zip_equal(callee.arguments, values, given))
      value = matchArgument(parameter, passed);
    bindDimensions(outline, values);
    for (auto [parameter, value] : llvm::zip_equal(callee.arguments, values))
      if (parameter.type->isTensor && !value.is<None>())
        matchExtents(parameter, value);
    if (callee.kind == Item::Kind::Func)
      return inlineFunc(outline, values);
    launchKernel(outline, definitions, values);
    return {};
  });
}

Value Checker::matchArgument(const Parameter &parameter, const std::optional<Value> &given) {
  const TypeExpr &declared = *parameter.type;
  DType type = asType(emitter, evaluate(declared.element));
  Value value = given ? *given : evaluate(parameter.value);
  if (declared.isTensor && value.is<None>() && parameter.value.is(Expr::Kind::None))
    return frame->variables[parameter.name] = value;
  std::string message = mismatch(emitter, *frame->item, parameter, value);
  if (!isElements(value) && !value.is<Number>())
    emitter.fail(Mistake::Type, message);
  if (shapeOf(value).size() != declared.shape.size())
    emitter.fail(Mistake::Shape, message);
  if (!declared.isTensor || value.is<Number>())
    value = promote(emitter, checkStorable(emitter, loaded(emitter, value), type), type);
  if (typeOf(value) != type)
    emitter.fail(Mistake::Type, message + "; a call never casts a tensor to " + quote(type));
  if (!parameter.mode.empty())
    checkWritable(emitter, parameter, value);
  frame->variables[parameter.name] =
      declared.isTensor ? Unset{Mistake::Unset, "is a tensor with no shape yet"} : value;
  return value;
}

void Checker::bindDimensions(const EntryOutline &outline, llvm::ArrayRef<Value> values) {
  auto isOpen = [&](const std::string &name) {
    return llvm::is_contained(outline.dimensions, name) && !frame->variables.contains(name);
  };
  // Evaluating an extent with an unknown for its dimension tells how far apart the two are.
  auto offsetOf = [&](const Expr &extent, const std::string &name) {
    mlir::Type type = emitter.irType(DType::I64);
    Tile probe{
        DType::I64,
        emitter.create<mlir::UnrealizedConversionCastOp>(type, mlir::ValueRange()).getResult(0)};
    frame->variables[name] = probe;
    Symbol size = emitter.symbolOf(asScalarIndex(emitter, evaluate(extent), "an extent"));
    frame->variables.erase(name);
    return size.distanceFrom(emitter.symbolOf(probe));
  };
  auto bind = [&](const Expr &extent, const Symbol &size) {
    std::vector<std::string> open = namesIn(extent);
    llvm::erase_if(open, std::not_fn(isOpen));
    if (open.empty() || !llvm::all_equal(open))
      return;
    std::optional<int64_t> offset = extent.is(Expr::Kind::Name) ? 0 : offsetOf(extent, open[0]);
    if (!offset)
      return;
    Symbol value = size - Symbol::of(*offset);
    Tile dimension = asTile(emitter, valueOf(emitter, value));
    if (*offset > 0) {
      require(binary(emitter, Op::GreaterEqual, dimension, Number::of(0)),
              "the dimension " + quote(open[0]) + " of " + quote(outline.name) + " is negative");
      extentOf(emitter, value, true);
    }
    frame->variables[open[0]] = dimension;
  };
  for (bool alone : {true, false})
    for (auto [parameter, value] : llvm::zip_equal(frame->item->arguments, values))
      if (!value.is<None>())
        for (auto [expr, extent] : llvm::zip_equal(parameter.type->shape, shapeOf(value)))
          if (expr.is(Expr::Kind::Name) == alone)
            bind(expr, sizeOf(emitter, extent));
  for (const std::string &name : outline.dimensions)
    frame->variables.try_emplace(name, Unset{Mistake::Unset, "is given by no argument"});
}

Tensor Checker::declared(const std::string &name, const TypeExpr &type, Mode mode) {
  Tensor tensor{name, asType(emitter, evaluate(type.element)), mode};
  tensor.declared = &type;
  for (const Expr &expr : type.shape) {
    Step step(*this, expr.place);
    Value size = evaluate(expr);
    launchInteger(expr, size, "an extent");
    tensor.shape.push_back(size.is<Number>() ? size : asIndex(emitter, size, ""));
  }
  return tensor;
}

void Checker::matchExtents(const Parameter &parameter, const Value &value) {
  std::string message = mismatch(emitter, *frame->item, parameter, value);
  Tensor wanted = declared(parameter.name, *parameter.type, Mode::In);
  for (auto [expr, size, extent] :
       llvm::zip_equal(parameter.type->shape, wanted.shape, shapeOf(value))) {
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

Value Checker::inlineFunc(const EntryOutline &outline, llvm::ArrayRef<Value> values) {
  const Item &func = *frame->item;
  for (auto [parameter, argument, value] : llvm::zip(func.arguments, outline.arguments, values)) {
    if (!argument.isTensor || value.is<None>())
      continue;
    Tensor tensor = declared(parameter.name, *parameter.type, argument.mode);
    const auto *access = value.as<Selection>();
    bool isWhole =
        access && access->part == wholeView(emitter, 0, shapeOf(emitter, *access->tensor));
    if (argument.mode != Mode::In) {
      tensor.place = placeOf(emitter, *access);
      tensor.view = emitView(emitter, tensor.place, tensor.type);
    } else if (isWhole && access->tensor->mode == Mode::In && !access->tensor->contents) {
      tensor.place = access->tensor->place;
      tensor.view = access->tensor->view;
    } else {
      // What may yet be written is read now, so that the func sees a copy.
      Tile contents =
          cast(emitter, isWhole ? read(access->tensor) : loaded(emitter, value), tensor.type);
      tensor.contents = retype(emitter, contents, shapeOf(emitter, tensor), Mistake::Shape,
                               mismatch(emitter, func, parameter, value));
    }
    frame->variables[parameter.name] = &std::as_const(tensors.emplace_back(std::move(tensor)));
  }
  for (const TypeExpr &type : func.results)
    frame->results.push_back(&tensors.emplace_back(declared("result", type, Mode::Out)));
  execute(func.body);
  checkFuncReturned();
  return frame->exits.result.value_or(Value());
}

void Checker::launchKernel(EntryOutline outline, manifest::Definitions definitions,
                           llvm::ArrayRef<Value> values) {
  std::vector<manifest::View> written;
  for (auto [argument, value] : llvm::zip(outline.arguments, values))
    if (argument.mode != Mode::In)
      written.push_back(placeOf(emitter, *value.as<Selection>()));
  // A kernel that reads the very view that it writes must see its own stores.
  auto isWritten = [&](const Selection &access) {
    return access.part && access.tensor->mode == Mode::InOut && !access.tensor->contents &&
           llvm::is_contained(written, placeOf(emitter, access));
  };
  // The interpreter makes every copy that is asked for, and these may be a whole model's weights.
  auto neverChanges = [&](const Selection &access) {
    const Tensor &tensor = *access.tensor;
    return access.part && tensor.mode == Mode::In && tensor.declared && !tensor.contents;
  };
  std::vector<manifest::Operand> operands;
  for (auto [argument, value] : llvm::zip(outline.arguments, values)) {
    const auto *access = value.as<Selection>();
    if (value.is<None>()) {
      definitions[argument.name] = None();
      operands.emplace_back();
    } else if (argument.mode != Mode::In ||
               (access && (isWritten(*access) || neverChanges(*access)))) {
      operands.emplace_back(placeOf(emitter, *access));
    } else if (!argument.isTensor && emitter.symbolOf(*value.as<Tile>()).knownAtLaunch()) {
      operands.emplace_back(emitter.symbolOf(*value.as<Tile>()).expr());
    } else {
      Tile contents = asTile(emitter, loaded(emitter, value));
      const Tensor &copy = *hold(argument.name, {contents.type, contents.ir}, Mode::InOut);
      giveMemory(emitter, copy);
      operands.emplace_back(copy.place);
      argument.hasDefault &= argument.isTensor;
      argument.isTensor = true;
    }
  }
  tile::KernelOp kernel = instantiateKernel(outline, definitions);
  auto passed = tile::Record<decltype(operands)>::write(kernel.getContext(), operands);
  emitter.create<tile::LaunchOp>(kernel.getSymName(), emitter.line(),
                                 mlir::cast<mlir::ArrayAttr>(passed));
}

tile::KernelOp Checker::instantiateKernel(const EntryOutline &outline,
                                          const manifest::Definitions &definitions) {
  const Item &kernel = *frame->item;
  KernelKey key{&kernel, definitions, {}};
  for (const ArgumentOutline &argument : outline.arguments)
    key.areTensors.push_back(argument.isTensor);
  for (const auto &[known, op] : kernels)
    if (known == key)
      return op;
  if (kernels.size() == maxKernels)
    emitter.fail(Mistake::Limit,
                 "a func launches at most " + count(maxKernels, "different kernel"));
  try {
    Instance checked = check(*emitter.builder.getContext(), file, prelude, emitter.language, kernel,
                             outline, definitions, this);
    return kernels.emplace_back(std::move(key), tile::embed(*instance.module, std::move(checked)))
        .second;
  } catch (const Diagnostics &found) {
    throw Diagnostic(found.front());
  }
}

} // namespace tilec::frontend
