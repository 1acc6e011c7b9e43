//===- Entry.cpp - An entry's parameters, arguments and dimensions --------===//
#include "frontend/check/Bounds.h"
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Views.h"
#include "manifest/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;

[[noreturn]] void refuse(const std::string &name, const manifest::Value &value,
                         const std::string &wanted) {
  throw Error{ErrorCode::Argument,
              quote(name) + " must be " + wanted + ", not " + quote(manifest::spell(value))};
}

/// `given` as a value of the kind that the parameter's default has.
manifest::Value likeDefault(const std::string &name, const manifest::Value &given,
                            const manifest::Value &model) {
  const auto *integer = std::get_if<int64_t>(&given);
  if (integer && std::holds_alternative<double>(model))
    return double(*integer);
  if (integer && std::holds_alternative<bool>(model) && (*integer == 0 || *integer == 1))
    return *integer == 1;
  constexpr std::array kinds = {"", "`true` or `false`", "an integer", "a number", "a type"};
  if (given.index() != model.index())
    refuse(name, given, kinds[model.index()]);
  return given;
}

/// The dimension that `extent` is, plus a constant, if there is one.
std::optional<std::pair<int, int64_t>> asOffsetDimension(const Formula &extent, size_t dimensions) {
  for (int index = 0; index < int(dimensions); ++index)
    if (auto offset = Symbol(extent).distanceFrom(Symbol(Formula::dimension(index))))
      return std::pair(index, *offset);
  return std::nullopt;
}

/// Whether `formula` has only `int` arithmetic, so that it is equal to its polynomial.
bool isPlain(const Formula &formula) {
  return formula.op != Op::Cast && llvm::all_of(formula.operands, isPlain);
}

/// Makes the entry's op, and goes on emitting in its block.
void beginEntry(Emitter &emitter, const EntryOutline &outline) {
  mlir::OpBuilder &builder = emitter.builder;
  emitter.instance.module = mlir::ModuleOp::create(emitter.location());
  builder.setInsertionPointToEnd(emitter.instance.module->getBody());
  if (outline.isFunc) {
    auto op = emitter.create<tile::FuncOp>(outline.name, builder.getDictionaryAttr({}), nullptr,
                                           nullptr, nullptr, nullptr);
    emitter.func = {op};
    emitter.entry = &op.getRegion().emplaceBlock();
  } else {
    auto op = emitter.create<mlir::func::FuncOp>(outline.name, builder.getFunctionType({}, {}));
    emitter.entry = op.addEntryBlock();
  }
  builder.setInsertionPointToEnd(emitter.entry);
}

/// Gives that op what is known only once its body has been checked.
void endEntry(Emitter &emitter) {
  const manifest::Signature &signature = emitter.instance.signature;
  if (const std::optional<FuncDraft> &func = emitter.func)
    return tile::describe(func->op, signature, emitter.instance.hints, func->temporaries,
                          func->inputs);
  mlir::OpBuilder &builder = emitter.builder;
  emitter.create<mlir::func::ReturnOp>();
  auto kernel = mlir::cast<mlir::func::FuncOp>(emitter.entry->getParentOp());
  kernel.setType(builder.getFunctionType(emitter.entry->getArgumentTypes(), {}));
  size_t numArguments = kernel.getNumArguments() - signature.dimensions.size();
  kernel->setAttr(tile::numArgumentsName, builder.getI32IntegerAttr(numArguments));
  kernel->setAttr(tile::gridRankName, builder.getI32IntegerAttr(signature.grid.size()));
}

} // namespace

Instance Checker::check(mlir::MLIRContext &context, const File &file, const File &prelude,
                        Language language, const Item &entry, const EntryOutline &outline,
                        const manifest::Definitions &definitions, const Checker *launcher) {
  for (WeakFloats::Sites wide;;) {
    bool isSecondRound = !wide.empty();
    Checker checker(context, file, prelude, language, wide);
    checker.depth = launcher ? launcher->depth : 0;
    if (launcher && prelude.find(entry.name) == &entry)
      checker.emitter.caller = launcher->emitter.caller;
    Instance instance = checker.instantiate(entry, outline, definitions);
    if (wide = checker.emitter.weak.wanted(); wide.empty() || isSecondRound)
      return instance;
  }
}

Instance Checker::instantiate(const Item &entry, const EntryOutline &outline,
                              const manifest::Definitions &definitions) {
  Frame top{&entry};
  llvm::SaveAndRestore inFrame(frame, &top);
  Step step(*this, entry.place);
  emitter.invoke = [this](const Value &callee, llvm::ArrayRef<Value> arguments) {
    llvm::SaveAndRestore elementwise(combining, true);
    return call(callee, "combine", std::vector(arguments.size(), Expr{.place = emitter.place}),
                arguments);
  };
  emitter.invokePrelude = [this](const std::string &name, llvm::ArrayRef<Value> arguments) {
    return call(prelude.find(name), name,
                std::vector(arguments.size(), Expr{.place = emitter.place}), arguments);
  };
  if (!outline.isFunc && !entry.results.empty())
    emitter.fail(Mistake::Declaration, "a kernel has no results; give it an `out` argument");

  manifest::Signature &signature = instance.signature;
  signature.name = entry.name;
  beginEntry(emitter, outline);

  declareSignature(outline, definitions);
  for (const Expr &decorator : entry.decorators)
    applyDecorator(decorator);
  if (signature.grid.empty() && !outline.isFunc)
    emitter.fail(Mistake::Declaration, quote(entry.name) + " needs a `@grid(...)` above it");

  try {
    execute(entry.body);
    if (mistakes.empty())
      checkFuncReturned();
  } catch (Diagnostic &mistake) {
    record(mistakes, mistake);
  }
  if (!mistakes.empty())
    throw Diagnostics(mistakes);
  emitIndexChecks(emitter);
  endEntry(emitter);
  return std::move(instance);
}

void Checker::declareSignature(const EntryOutline &outline,
                               const manifest::Definitions &definitions) {
  const Item &entry = *frame->item;
  manifest::Signature &signature = instance.signature;
  Scope &variables = frame->variables;
  for (const Parameter &parameter : entry.parameters)
    signature.parameters[parameter.name] = bindParameter(parameter, definitions);
  llvm::SmallVector<mlir::Value> inputs;
  for (auto [parameter, argument] : llvm::zip(entry.arguments, outline.arguments)) {
    auto defined = definitions.find(parameter.name);
    if (defined != definitions.end() && !std::holds_alternative<None>(defined->second))
      refuse(parameter.name, defined->second, "`None` or left open");
    inputs.push_back(declareArgument(parameter, argument, defined != definitions.end()));
  }
  for (auto [parameter, argument] : llvm::zip_equal(entry.arguments, signature.arguments))
    for (const Expr &extent : parameter.type->shape)
      for (const std::string &name : namesIn(extent))
        if (llvm::is_contained(outline.dimensions, name) && !variables.contains(name) &&
            (!argument.absent || definitions.contains(name)))
          declareDimension(name, definitions);
  for (const std::string &name : outline.dimensions)
    variables.try_emplace(name, Unset{Mistake::Unset, "belongs only to a tensor that is `None`"});

  for (auto [index, parameter, input] : llvm::enumerate(entry.arguments, inputs)) {
    if (!input || !outline.arguments[index].isTensor)
      continue;
    Step step(*this, parameter.place);
    const Tensor &tensor = makeView(*parameter.type, outline.arguments[index], int(index), input);
    // A func passes a scalar that it computes on the device as a tensor of no axes.
    variables[parameter.name] =
        parameter.type->isTensor ? Value(&tensor) : load(emitter, Selection{&tensor});
  }
  checkDimensionsAreBound();
  for (const TypeExpr &type : entry.results) {
    Step step(*this, type.element.place);
    int index = int(signature.arguments.size());
    const ArgumentOutline &result = outline.arguments[index];
    mlir::Value pointer = declareArgument({.type = type}, result, false);
    frame->results.push_back(&makeView(type, result, index, pointer));
  }
}

manifest::Value Checker::asSetting(const std::string &name, const Value &value) {
  std::optional<Number> number = value.constant();
  if (value.is<DType>())
    return *value.as<DType>();
  if (!number && value.is<Tile>() && value.shape().empty())
    emitter.fail(
        Mistake::CompileTime,
        "the parameter " + quote(name) +
            " must be known at compile time; make it an argument, or fix a dimension with `-D`");
  if (!number)
    emitter.fail(Mistake::Declaration, "a parameter is a compile-time number or a type, but " +
                                           quote(name) + " is " + describe(value));
  if (number->isBool())
    return number->integer() != 0;
  if (number->isFloat())
    return number->real();
  return asConstantInteger(emitter, *number, "");
}

manifest::Value Checker::bindParameter(const Parameter &parameter,
                                       const manifest::Definitions &definitions) {
  Step step(*this, parameter.place);
  manifest::Value setting = asSetting(parameter.name, evaluate(parameter.value));
  if (auto defined = definitions.find(parameter.name); defined != definitions.end())
    setting = likeDefault(parameter.name, defined->second, setting);
  frame->variables[parameter.name] =
      std::visit(llvm::makeVisitor([](int64_t integer) -> Value { return Number::of(integer); },
                                   [](double real) -> Value { return Number{real}; },
                                   [](bool flag) -> Value { return Number{flag}; },
                                   [](auto other) -> Value { return other; }),
                 setting);
  return setting;
}

mlir::Value Checker::declareArgument(const Parameter &parameter, const ArgumentOutline &outline,
                                     bool absent) {
  Step step(*this, parameter.type->element.place);
  DType type = asType(emitter, evaluate(parameter.type->element));
  mlir::Type ir = emitter.irType(type);
  int index = int(instance.signature.arguments.size());
  manifest::Argument &argument = instance.signature.arguments.emplace_back(
      manifest::Argument{.name = outline.name,
                         .isTensor = outline.isTensor,
                         .mode = outline.mode,
                         .type = type,
                         .typeParameter = outline.typeParameter,
                         .optional = outline.isTensor && outline.hasDefault,
                         .absent = absent,
                         .isResult = outline.isResult});
  if (absent) {
    frame->variables[parameter.name] = None();
    return {};
  }
  if (outline.isTensor) {
    if (!outline.isResult)
      frame->variables[parameter.name] = Unset{Mistake::Unset, "is a tensor with no shape yet"};
    return emitter.addInput(tile::PointerType::get(ir.getContext()), None());
  }
  if (outline.hasDefault) {
    Step atDefault(*this, parameter.value.place);
    Value given = evaluate(parameter.value);
    std::optional<Number> number =
        Value(promote(emitter, checkStorable(emitter, given, type), type)).constant();
    if (!number)
      emitter.fail(Mistake::CompileTime, "an argument's default must be known at compile time");
    argument.defaultValue = number->isFloat() ? manifest::Scalar(number->real())
                                              : manifest::Scalar(int64_t(number->integer()));
  }
  Symbol symbol(Formula::argument(index));
  mlir::Value input = emitter.addInput(ir, symbol.expr());
  frame->variables[parameter.name] =
      Tile{type, input,
           isFloat(type) || type == DType::U64 ? Symbol::apply(Op::Cast, type, symbol) : symbol};
  return input;
}

void Checker::declareDimension(const std::string &name, const manifest::Definitions &definitions) {
  manifest::Signature &signature = instance.signature;
  if (auto defined = definitions.find(name); defined != definitions.end()) {
    fixDimension(name, defined->second);
    signature.parameters[name] = defined->second;
    return;
  }
  Formula dimension = Formula::dimension(int(signature.dimensions.size()));
  frame->variables[name] =
      Tile{DType::I64, emitter.addInput(emitter.irType(DType::I64), dimension), Symbol(dimension)};
  signature.dimensions.push_back(name);
}

void Checker::fixDimension(const std::string &name, const manifest::Value &value) {
  const auto *extent = std::get_if<int64_t>(&value);
  if (!extent || *extent < 0 || *extent > manifest::maxExtent)
    refuse(name, value, "an integer from 0 to 2^48");
  frame->variables[name] = asTile(emitter, Number::of(*extent));
}

const Tensor &Checker::makeView(const TypeExpr &type, const ArgumentOutline &outline, int index,
                                mlir::Value pointer) {
  manifest::Argument &argument = instance.signature.arguments[index];
  Tensor tensor{argument.name, argument.type, argument.mode};
  tensor.declared = &type;
  llvm::SmallVector<mlir::Value> extents;
  for (auto [expr, alone] : llvm::zip_equal(type.shape, outline.axisParameters)) {
    Step atExtent(*this, expr.place);
    Value value = evaluate(expr);
    Formula formula = launchInteger(expr, value, "an extent");
    // The launcher and the device must agree on an extent to the last bit.
    if (Symbol(formula).usesFloats())
      emitter.fail(Mistake::LaunchTime, "an extent cannot be computed with floats at run time");
    if (value.constant() && value.constant()->integer() < 0)
      emitter.fail(Mistake::Shape, "the extent " + quote(spell(expr)) + " is negative");
    // This is the one form of `1 + N` or `N - 2 + 1` that the launcher binds a dimension from.
    if (auto offset = asOffsetDimension(formula, instance.signature.dimensions.size());
        offset && isPlain(formula)) {
      formula = Formula::dimension(offset->first);
      if (offset->second != 0)
        formula = Formula::apply(Op::Add, {formula, Formula::constant(offset->second)});
    }
    argument.shape.push_back({formula, spell(expr), alone});
    Tile extent = asIndex(emitter, value, "");
    extents.push_back(extent.ir);
    tensor.shape.push_back(value.is<Number>() ? value : extent);
    if (emitter.inFunc())
      extentOf(emitter, Symbol(formula), true);
  }
  auto viewType = tile::ViewType::get(pointer.getContext(), emitter.irType(storedType(tensor.type)),
                                      extents.size());
  tensor.view = emitter.create<tile::ViewOp>(viewType, pointer, extents);
  if (emitter.inFunc()) {
    tensor.place = wholeView(emitter, index, shapeOf(emitter, tensor));
    emitter.func->inputs[mlir::cast<mlir::BlockArgument>(pointer).getArgNumber()] = tensor.place;
  }
  return tensors.emplace_back(std::move(tensor));
}

Formula Checker::launchInteger(const Expr &expr, const Value &value, const std::string &what) {
  Symbol symbol = emitter.symbolOf(asScalarIndex(emitter, value, what));
  if (!symbol.knownAtLaunch())
    emitter.fail(Mistake::LaunchTime,
                 what + " must be simple arithmetic on dimensions, parameters " +
                     "and scalar arguments, and " + quote(spell(expr)) + " is not");
  return symbol.expr();
}

void Checker::checkDimensionsAreBound() {
  const manifest::Signature &signature = instance.signature;
  for (auto [index, name] : llvm::enumerate(signature.dimensions)) {
    auto binds = [dimension = Formula::dimension(int(index))](const manifest::Extent &extent) {
      const Formula &value = extent.value;
      return value == dimension || (value.op == Op::Add && value.operands[0] == dimension &&
                                    value.operands[1].op == Op::Constant);
    };
    if (llvm::none_of(signature.arguments, [&](const manifest::Argument &argument) {
          return llvm::any_of(argument.shape, binds);
        }))
      emitter.fail(Mistake::LaunchTime, "no argument gives the dimension " + quote(name) +
                                            ": it must stand on an axis alone, or plus or minus " +
                                            "a constant");
  }
}

} // namespace tilec::frontend
