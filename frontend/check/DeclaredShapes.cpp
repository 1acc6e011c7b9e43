//===- DeclaredShapes.cpp - The extents in a declared type ----------------===//
#include "frontend/check/DeclaredShapes.h"

#include "frontend/check/Expressions.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Statements.h"
#include "manifest/Linear.h"

namespace tilec::frontend {

static std::string leadingAxis(int64_t axis) {
  return std::string(leadingAxes) + "[" + std::to_string(axis) + "]";
}

void setLeadingAxes(Context &context, int64_t count) {
  context.frame->variables.try_emplace(leadingAxes, Number::of(count));
}

EntryOutline withLeadingAxes(Context &context, EntryOutline outline,
                             const manifest::Definitions &definitions) {
  if (!outline.takes(leadingAxes))
    return outline;
  auto defined = definitions.find(leadingAxes);
  manifest::Value given = defined == definitions.end() ? int64_t{1} : defined->second;
  const auto *axes = std::get_if<int64_t>(&given);
  if (!axes || *axes < 0 || *axes > int64_t(maxRank))
    throw Error{ErrorCode::Argument, "`...` stands for at most " + count(maxRank, "axis", "axes") +
                                         ", not " + quote(manifest::spell(given))};
  setLeadingAxes(context, *axes);
  for (int64_t axis : llvm::seq(*axes))
    outline.dimensions.push_back(leadingAxis(axis));
  return outline;
}

std::vector<Expr> extentsOf(const Context &context, const TypeExpr &type) {
  std::vector<Expr> extents;
  for (const Expr &each : type.shape) {
    if (!each.is(Expr::Kind::Ellipsis))
      extents.push_back(each);
    else
      for (Wide axis = 0; axis < context.frame->variables.at(leadingAxes).constant()->integer();
           ++axis)
        extents.push_back({Expr::Kind::Name, each.place, leadingAxis(int64_t(axis))});
  }
  return extents;
}

Value evaluateExtent(Context &context, const Expr &extent) {
  Value value = evaluate(context, extent);
  if (value.is<DType>())
    fail(Mistake::Type, extent.place,
         quote(spell(extent)) +
             " is a type, so it cannot also be an axis; give the axis another name");
  return value;
}

DType evaluateElementType(Context &context, const TypeExpr &type) {
  const Expr &element = type.element;
  auto hasAsAxis = [&](const Parameter &each) {
    return each.type && llvm::any_of(each.type->shape, [&](const Expr &extent) {
             return llvm::is_contained(namesIn(extent), element.text);
           });
  };
  Value value = evaluate(context, element);
  if (value.isNumeric() && llvm::any_of(context.frame->item->arguments, hasAsAxis))
    fail(Mistake::Type, element.place,
         quote(element.text) +
             " is an axis, so it cannot also be a type; give the axis another name");
  return asType(context.emitter, value);
}

std::optional<std::pair<std::string, Value>>
solveExtent(Context &context, const Expr &extent, const Value &size,
            llvm::function_ref<bool(const std::string &)> isOpen) {
  Emitter &emitter = context.emitter;
  std::vector<std::string> open = namesIn(extent);
  llvm::erase_if(open, std::not_fn(isOpen));
  if (open.empty() || !llvm::all_equal(open))
    return std::nullopt;
  const std::string &name = open[0];
  if (extent.is(Expr::Kind::Name))
    return std::pair(name, size);

  // Evaluating the extent with an unknown for the name gives its formula.
  auto unknown = emitter.create<mlir::UnrealizedConversionCastOp>(emitter.irType(DType::I64),
                                                                  mlir::ValueRange());
  Tile probe{DType::I64, unknown.getResult(0)};
  context.frame->variables[name] = probe;
  Symbol formula = emitter.symbolOf(asScalarIndex(emitter, evaluate(context, extent), "an extent"));
  context.frame->variables.erase(name);
  std::optional<manifest::Linear> line = manifest::asLinear(formula.simplified().expr());
  if (!line || line->index != emitter.symbolOf(probe).expr().index)
    return std::nullopt;

  Value value = binary(emitter, Op::Subtract, size, Number::of(line->offset));
  if (line->scale > 1)
    value = binary(emitter, Op::FloorDiv, value, Number::of(line->scale));
  if (line->offset > 0)
    require(context, binary(emitter, Op::GreaterEqual, value, Number::of(0)),
            "the dimension " + quote(name) + " of " + quote(context.frame->item->name) +
                " is negative");
  return std::pair(name, value);
}

} // namespace tilec::frontend
