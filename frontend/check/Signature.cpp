//===- Signature.cpp - An entry's parameters, arguments and dimensions ----===//
#include "frontend/check/Signature.h"

#include "frontend/check/DeclaredShapes.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Names.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Views.h"
#include "manifest/Kernel.h"
#include "manifest/Linear.h"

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

/// Whether the launcher binds a dimension from `extent`, and if so, which.
std::optional<int> dimensionIn(const Formula &extent) {
  std::optional<manifest::Linear> line = manifest::asLinear(extent);
  return line && line->leaf == Op::Dimension ? std::optional(line->index) : std::nullopt;
}

/// Whether `formula` has only `int` arithmetic, so that it is equal to its polynomial.
bool isPlain(const Formula &formula) {
  return formula.op != Op::Cast && llvm::all_of(formula.operands, isPlain);
}

} // namespace

/// Gives the argument of the entry's block, or null for one that is `absent`.
static mlir::Value declareArgument(Context &context, const Parameter &parameter,
                                   const ArgumentOutline &outline, bool absent) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  Step step(context, parameter.type->element.place);
  if (const Expr &element = parameter.type->element; element.is(Expr::Kind::Name) &&
                                                     llvm::isUpper(element.text[0]) &&
                                                     isUnbound(context, element.text))
    emitter.fail(Mistake::UnknownName,
                 "unknown type " + quote(element.text) + "; declare it as a parameter, as in " +
                     quote(frame.item->name + "[" + element.text + " = f32](...)"));
  DType type = evaluateElementType(context, *parameter.type);
  mlir::Type ir = emitter.irType(type);
  int index = int(context.instance.signature.arguments.size());
  manifest::Argument &argument = context.instance.signature.arguments.emplace_back(
      manifest::Argument{.name = outline.name,
                         .isTensor = outline.isTensor,
                         .mode = outline.mode,
                         .type = type,
                         .typeParameter = outline.typeParameter,
                         .optional = outline.isTensor && outline.hasDefault,
                         .absent = absent,
                         .isResult = outline.isResult});
  if (absent) {
    frame.variables[parameter.name] = None();
    return {};
  }
  if (outline.isTensor) {
    if (!outline.isResult)
      frame.variables[parameter.name] = Unset{Mistake::Unset, "is a tensor with no shape yet"};
    return emitter.addInput(tile::PointerType::get(ir.getContext()), None());
  }
  if (outline.hasDefault) {
    Step atDefault(context, parameter.value.place);
    Value given = evaluate(context, parameter.value);
    std::optional<Number> number =
        Value(promote(emitter, checkStorable(emitter, given, type), type)).constant();
    if (!number)
      emitter.fail(Mistake::CompileTime, "an argument's default must be known at compile time");
    argument.defaultValue = number->isFloat() ? manifest::Scalar(number->real())
                                              : manifest::Scalar(int64_t(number->integer()));
  }
  Symbol symbol(Formula::argument(index));
  mlir::Value input = emitter.addInput(ir, symbol.expr());
  frame.variables[parameter.name] =
      Tile{type, input,
           isFloat(type) || type == DType::U64 ? Symbol::apply(Op::Cast, type, symbol) : symbol};
  return input;
}

static void declareDimension(Context &context, const std::string &name,
                             const manifest::Definitions &definitions) {
  Emitter &emitter = context.emitter;
  manifest::Signature &signature = context.instance.signature;
  if (auto defined = definitions.find(name); defined != definitions.end()) {
    fixDimension(context, name, defined->second);
    signature.parameters[name] = defined->second;
    return;
  }
  Formula dimension = Formula::dimension(int(signature.dimensions.size()));
  context.frame->variables[name] =
      Tile{DType::I64, emitter.addInput(emitter.irType(DType::I64), dimension), Symbol(dimension)};
  signature.dimensions.push_back(name);
}

static const Tensor &makeView(Context &context, const TypeExpr &type,
                              const ArgumentOutline &outline, int index, mlir::Value pointer) {
  Emitter &emitter = context.emitter;
  manifest::Argument &argument = context.instance.signature.arguments[index];
  Tensor tensor{argument.name, argument.type, argument.mode};
  tensor.declared = &type;
  llvm::SmallVector<mlir::Value> extents;
  for (const Expr &expr : extentsOf(context, type)) {
    Step atExtent(context, expr.place);
    Value value = evaluateExtent(context, expr);
    Formula formula = launchInteger(context, expr, value, "an extent");
    // The launcher and the device must agree on an extent to the last bit.
    if (Symbol(formula).usesFloats())
      emitter.fail(Mistake::LaunchTime, "an extent cannot be computed with floats at run time");
    if (value.constant() && value.constant()->integer() < 0)
      emitter.fail(Mistake::Shape, "the extent " + quote(spell(expr)) + " is negative");
    // The launcher binds a dimension from `N + M - M` only once it is simplified.
    if (Formula plain = Symbol(formula).simplified().expr(); isPlain(formula) && dimensionIn(plain))
      formula = plain;
    bool isParameter =
        expr.is(Expr::Kind::Name) && llvm::is_contained(outline.axisParameters, expr.text);
    argument.shape.push_back({formula, spell(expr), isParameter ? expr.text : ""});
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
  return context.tensors.emplace_back(std::move(tensor));
}

static void checkDimensionsAreBound(Context &context) {
  const manifest::Signature &signature = context.instance.signature;
  for (auto [index, name] : llvm::enumerate(signature.dimensions)) {
    auto binds = [dimension = int(index)](const manifest::Extent &extent) {
      return dimensionIn(extent.value) == dimension;
    };
    if (llvm::none_of(signature.arguments, [&](const manifest::Argument &argument) {
          return llvm::any_of(argument.shape, binds);
        }))
      context.emitter.fail(Mistake::LaunchTime,
                           "no argument gives the dimension " + quote(name) +
                               ": it must stand on an axis alone, or with constants as in " +
                               quote("2 * " + name + " + 1"));
  }
}

void declareSignature(Context &context, const EntryOutline &declared,
                      const manifest::Definitions &definitions) {
  EntryOutline outline = withLeadingAxes(context, declared, definitions);
  Frame &frame = *context.frame;
  const Item &entry = *frame.item;
  manifest::Signature &signature = context.instance.signature;
  Scope &variables = frame.variables;
  for (const Parameter &parameter : entry.parameters)
    signature.parameters[parameter.name] = bindParameter(context, parameter, definitions);
  llvm::SmallVector<mlir::Value> inputs;
  for (auto [parameter, argument] : llvm::zip(entry.arguments, outline.arguments)) {
    auto defined = definitions.find(parameter.name);
    if (defined != definitions.end() && !std::holds_alternative<None>(defined->second))
      refuse(parameter.name, defined->second, "`None` or left open");
    inputs.push_back(declareArgument(context, parameter, argument, defined != definitions.end()));
  }
  for (auto [parameter, argument] : llvm::zip_equal(entry.arguments, signature.arguments))
    for (const Expr &extent : extentsOf(context, *parameter.type))
      for (const std::string &name : namesIn(extent))
        if (llvm::is_contained(outline.dimensions, name) && !variables.contains(name) &&
            (!argument.absent || definitions.contains(name)))
          declareDimension(context, name, definitions);
  for (const std::string &name : outline.dimensions)
    variables.try_emplace(name, Unset{Mistake::Unset, "belongs only to a tensor that is `None`"});

  for (auto [index, parameter, input] : llvm::enumerate(entry.arguments, inputs)) {
    if (!input || !outline.arguments[index].isTensor)
      continue;
    Step step(context, parameter.place);
    const Tensor &tensor =
        makeView(context, *parameter.type, outline.arguments[index], int(index), input);
    // A func passes a scalar that it computes on the device as a tensor of no axes.
    variables[parameter.name] =
        parameter.type->isTensor ? Value(&tensor) : load(context.emitter, Selection{&tensor});
  }
  checkDimensionsAreBound(context);
  for (const TypeExpr &type : entry.results) {
    Step step(context, type.element.place);
    int index = int(signature.arguments.size());
    const ArgumentOutline &result = outline.arguments[index];
    mlir::Value pointer = declareArgument(context, {.type = type}, result, false);
    frame.results.push_back(&makeView(context, type, result, index, pointer));
  }
}

manifest::Value asSetting(Context &context, const std::string &name, const Value &value) {
  Emitter &emitter = context.emitter;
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

manifest::Value bindParameter(Context &context, const Parameter &parameter,
                              const manifest::Definitions &definitions) {
  Step step(context, parameter.place);
  manifest::Value setting = asSetting(context, parameter.name, evaluate(context, parameter.value));
  // A type that stands as an axis, or the reverse, has a better error where it stands.
  bool isType = std::holds_alternative<DType>(setting);
  bool isMisplaced = llvm::any_of(context.frame->item->arguments, [&](const Parameter &each) {
    auto isIt = [&](const Expr &name) {
      return name.is(Expr::Kind::Name) && name.text == parameter.name;
    };
    return each.type && (isType ? llvm::any_of(each.type->shape, isIt) : isIt(each.type->element));
  });
  if (auto defined = definitions.find(parameter.name); defined != definitions.end() && !isMisplaced)
    setting = likeDefault(parameter.name, defined->second, setting);
  context.frame->variables[parameter.name] =
      std::visit(llvm::makeVisitor([](int64_t integer) -> Value { return Number::of(integer); },
                                   [](double real) -> Value { return Number{real}; },
                                   [](bool flag) -> Value { return Number{flag}; },
                                   [](auto other) -> Value { return other; }),
                 setting);
  return setting;
}

void fixDimension(Context &context, const std::string &name, const manifest::Value &value) {
  const auto *extent = std::get_if<int64_t>(&value);
  if (!extent || *extent < 0 || *extent > manifest::maxExtent)
    refuse(name, value, "an integer from 0 to 2^48");
  context.frame->variables[name] = asTile(context.emitter, Number::of(*extent));
}

Formula launchInteger(Context &context, const Expr &expr, const Value &value,
                      const std::string &what) {
  Emitter &emitter = context.emitter;
  Symbol symbol = emitter.symbolOf(asScalarIndex(emitter, value, what));
  if (!symbol.knownAtLaunch())
    emitter.fail(Mistake::LaunchTime,
                 what + " must be simple arithmetic on dimensions, parameters " +
                     "and scalar arguments, and " + quote(spell(expr)) + " is not");
  return symbol.expr();
}

} // namespace tilec::frontend
