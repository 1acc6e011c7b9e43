//===- Entry.cpp - A kernel's parameters, arguments and dimensions --------===//
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Outline.h"
#include "runtime/manifest/Kernel.h"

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

} // namespace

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
  if (entry.kind == Item::Kind::Func)
    emitter.fail(Mistake::Unsupported,
                 "this version of Tile does not support `func`; write a `kernel`");
  if (!entry.results.empty())
    emitter.fail(Mistake::Declaration, "a kernel has no results; give it an `out` argument");

  mlir::OpBuilder &builder = emitter.builder;
  manifest::Signature &signature = instance.signature;
  signature.name = entry.name;
  instance.module = mlir::ModuleOp::create(emitter.location());
  builder.setInsertionPointToEnd(instance.module->getBody());
  auto kernel = emitter.create<mlir::func::FuncOp>(entry.name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(entryBlock = kernel.addEntryBlock());

  for (const Parameter &parameter : entry.parameters)
    bindParameter(parameter, definitions);
  for (auto [parameter, argument] : llvm::zip_equal(entry.arguments, outline.arguments)) {
    auto defined = definitions.find(parameter.name);
    if (defined != definitions.end() && !std::holds_alternative<None>(defined->second))
      refuse(parameter.name, defined->second, "`None` or left open");
    declareArgument(parameter, argument, defined != definitions.end());
  }
  unsigned numArguments = entryBlock->getNumArguments();
  for (auto [parameter, argument] : llvm::zip_equal(entry.arguments, signature.arguments))
    for (const Expr &extent : parameter.type->shape)
      for (const std::string &name : namesIn(extent))
        if (llvm::is_contained(outline.dimensions, name) && !top.variables.contains(name) &&
            (!argument.absent || definitions.contains(name)))
          declareDimension(name, definitions);
  for (const std::string &name : outline.dimensions)
    top.variables.try_emplace(name,
                              Unset{Mistake::Unset, "belongs only to a tensor that is `None`"});

  unsigned position = 0;
  for (auto [parameter, described, argument] :
       llvm::zip_equal(entry.arguments, outline.arguments, signature.arguments))
    if (!argument.absent)
      if (mlir::Value ir = entryBlock->getArgument(position++); argument.isTensor)
        makeView(parameter, described, argument, ir);
  checkDimensionsAreBound();
  for (const Expr &decorator : entry.decorators)
    applyDecorator(decorator);
  if (signature.grid.empty())
    emitter.fail(Mistake::Declaration, quote(entry.name) + " needs a `@grid(...)` above it");

  try {
    execute(entry.body);
  } catch (Diagnostic &mistake) {
    record(mistakes, mistake);
  }
  if (!mistakes.empty())
    throw Diagnostics(mistakes);
  emitter.create<mlir::func::ReturnOp>();
  kernel.setType(builder.getFunctionType(entryBlock->getArgumentTypes(), {}));
  kernel->setAttr(tile::numArgumentsName, builder.getI32IntegerAttr(numArguments));
  kernel->setAttr(tile::gridRankName, builder.getI32IntegerAttr(signature.grid.size()));
  return std::move(instance);
}

void Checker::bindParameter(const Parameter &parameter, const manifest::Definitions &definitions) {
  Step step(*this, parameter.place);
  Value value = evaluate(parameter.value);
  std::optional<Number> number = value.constant();
  manifest::Value setting;
  if (value.is<DType>())
    setting = *value.as<DType>();
  else if (!number)
    emitter.fail(Mistake::Declaration, "a parameter is a compile-time number or a type, but " +
                                           quote(parameter.name) + " is " + describe(value));
  else if (number->isBool())
    setting = number->integer() != 0;
  else if (number->isFloat())
    setting = number->real();
  else
    setting = asConstantInteger(emitter, *number, "");

  if (auto defined = definitions.find(parameter.name); defined != definitions.end())
    setting = likeDefault(parameter.name, defined->second, setting);
  instance.signature.parameters[parameter.name] = setting;
  frame->variables[parameter.name] =
      std::visit(llvm::makeVisitor([](int64_t integer) -> Value { return Number::of(integer); },
                                   [](double real) -> Value { return Number{real}; },
                                   [](bool flag) -> Value { return Number{flag}; },
                                   [](auto other) -> Value { return other; }),
                 setting);
}

void Checker::declareArgument(const Parameter &parameter, const ArgumentOutline &outline,
                              bool absent) {
  Step step(*this, parameter.type->element.place);
  DType type = asType(emitter, evaluate(parameter.type->element));
  mlir::Type ir = emitter.irType(type);
  int index = int(instance.signature.arguments.size());
  manifest::Argument &argument = instance.signature.arguments.emplace_back(
      manifest::Argument{.name = parameter.name,
                         .isTensor = outline.isTensor,
                         .mode = outline.mode,
                         .type = type,
                         .typeParameter = outline.typeParameter,
                         .optional = outline.isTensor && outline.hasDefault,
                         .absent = absent});
  if (absent) {
    frame->variables[parameter.name] = None();
    return;
  }
  if (outline.isTensor) {
    entryBlock->addArgument(tile::PointerType::get(ir.getContext()), emitter.location());
    frame->variables[parameter.name] = Unset{Mistake::Unset, "is a tensor with no shape yet"};
    return;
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
  frame->variables[parameter.name] =
      Tile{type, entryBlock->addArgument(ir, emitter.location()),
           isFloat(type) || type == DType::U64 ? Symbol::apply(Op::Cast, type, symbol) : symbol};
}

void Checker::declareDimension(const std::string &name, const manifest::Definitions &definitions) {
  manifest::Signature &signature = instance.signature;
  if (auto defined = definitions.find(name); defined != definitions.end()) {
    const auto *extent = std::get_if<int64_t>(&defined->second);
    if (!extent || *extent < 0 || *extent > manifest::maxExtent)
      refuse(name, defined->second, "an integer from 0 to 2^48");
    signature.parameters[name] = *extent;
    frame->variables[name] = asTile(emitter, Number::of(*extent));
    return;
  }
  frame->variables[name] =
      Tile{DType::I64, entryBlock->addArgument(emitter.irType(DType::I64), emitter.location()),
           Symbol(Formula::dimension(int(signature.dimensions.size())))};
  signature.dimensions.push_back(name);
}

void Checker::makeView(const Parameter &parameter, const ArgumentOutline &outline,
                       manifest::Argument &argument, mlir::Value pointer) {
  Step step(*this, parameter.place);
  Tensor tensor{argument.name, argument.type, argument.mode};
  tensor.declared = &*parameter.type;
  llvm::SmallVector<mlir::Value> extents;
  for (auto [expr, alone] : llvm::zip_equal(parameter.type->shape, outline.axisParameters)) {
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
  }
  auto type = tile::ViewType::get(pointer.getContext(), emitter.irType(storedType(tensor.type)),
                                  extents.size());
  tensor.view = emitter.create<tile::ViewOp>(type, pointer, extents);
  frame->variables[argument.name] = &std::as_const(tensors.emplace_back(std::move(tensor)));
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
