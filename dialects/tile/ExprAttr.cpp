//===- ExprAttr.cpp - The launcher's arithmetic, as an attribute ----------===//
//
// Every operation is written as a call, so there is no precedence:
//
//   max(0, sub(dimension(1), 1))      cast(f32, div(argument(2), real(0.5)))
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/ExprAttr.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;

namespace tilec::tile {
namespace {

using manifest::Op;

/// In the order of `Op`. An integer constant stands bare.
constexpr auto names = std::to_array<StringLiteral>(
    {"real",      "dimension", "argument", "cast", "neg", "abs",      "not",   "invert",
     "next_pow2", "add",       "sub",      "mul",  "div", "floordiv", "cdiv",  "mod",
     "pow",       "min",       "max",      "shl",  "shr", "and",      "or",    "xor",
     "eq",        "ne",        "lt",       "le",   "gt",  "ge",       "select"});
static_assert(names.size() == static_cast<size_t>(Op::Select) + 1);

/// What stands in the brackets before the operands, which for most ops is nothing.
ParseResult parseLeaf(AsmParser &parser, Op op, Attribute &leaf) {
  Builder &builder = parser.getBuilder();
  if (op == Op::Constant) {
    double real = 0;
    if (parser.parseFloat(real))
      return failure();
    leaf = builder.getF64FloatAttr(real);
  } else if (op == Op::Dimension || op == Op::Argument) {
    int index = 0;
    if (parser.parseInteger(index))
      return failure();
    leaf = builder.getI64IntegerAttr(index);
  } else if (op == Op::Cast) {
    SMLoc place = parser.getCurrentLocation();
    StringRef type;
    if (parser.parseKeyword(&type))
      return failure();
    if (!manifest::parseElementType(type))
      return parser.emitError(place, "`") << type << "` is not an element type";
    leaf = builder.getStringAttr(type);
  }
  return success();
}

ExprAttr parseExpr(AsmParser &parser) {
  SMLoc place = parser.getCurrentLocation();
  StringRef name;
  if (failed(parser.parseOptionalKeyword(&name))) {
    int64_t integer = 0;
    return parser.parseInteger(integer)
               ? ExprAttr()
               : attributeOf(parser.getContext(), manifest::Expr::constant(integer));
  }
  const auto *found = llvm::find(names, name);
  if (found == names.end()) {
    parser.emitError(place, "the launcher has no operation `") << name << "`";
    return {};
  }
  auto op = static_cast<Op>(found - names.begin());
  Attribute leaf;
  if (parser.parseLParen() || parseLeaf(parser, op, leaf))
    return {};
  SmallVector<ExprAttr> operands;
  for (int index : llvm::seq(arityOf(op)))
    if (((leaf || index > 0) && parser.parseComma()) || !operands.emplace_back(parseExpr(parser)))
      return {};
  return parser.parseRParen() ? ExprAttr() : ExprAttr::get(parser.getContext(), op, leaf, operands);
}

void printExpr(AsmPrinter &printer, ExprAttr expr) {
  Attribute leaf = expr.getLeaf();
  auto integer = dyn_cast_if_present<IntegerAttr>(leaf);
  if (integer && expr.getOp() == Op::Constant) {
    printer << integer.getInt();
    return;
  }
  printer << names[static_cast<size_t>(expr.getOp())] << "(";
  if (integer)
    printer << integer.getInt();
  else if (auto real = dyn_cast_if_present<FloatAttr>(leaf))
    printer.printFloat(real.getValue());
  else if (leaf)
    printer << cast<StringAttr>(leaf).getValue() << ", ";
  llvm::interleaveComma(expr.getOperands(), printer,
                        [&](ExprAttr operand) { printExpr(printer, operand); });
  printer << ")";
}

} // namespace

Attribute ExprAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  ExprAttr expr = parseExpr(parser);
  return !expr || parser.parseGreater() ? ExprAttr() : expr;
}

void ExprAttr::print(AsmPrinter &printer) const {
  printer << "<";
  printExpr(printer, *this);
  printer << ">";
}

ExprAttr attributeOf(MLIRContext *context, const manifest::Expr &expr) {
  Builder builder(context);
  Attribute leaf;
  if (expr.op == Op::Constant && std::holds_alternative<double>(expr.value))
    leaf = builder.getF64FloatAttr(std::get<double>(expr.value));
  else if (expr.op == Op::Constant)
    leaf = builder.getI64IntegerAttr(std::get<int64_t>(expr.value));
  else if (expr.op == Op::Dimension || expr.op == Op::Argument)
    leaf = builder.getI64IntegerAttr(expr.index);
  else if (expr.op == Op::Cast)
    leaf = builder.getStringAttr(nameOf(expr.type));
  return ExprAttr::get(context, expr.op, leaf,
                       llvm::map_to_vector(expr.operands, [&](const manifest::Expr &operand) {
                         return attributeOf(context, operand);
                       }));
}

manifest::Expr exprOf(ExprAttr attribute) {
  manifest::Expr expr{.op = attribute.getOp()};
  Attribute leaf = attribute.getLeaf();
  if (auto real = dyn_cast_if_present<FloatAttr>(leaf))
    expr.value = real.getValueAsDouble();
  else if (expr.op == Op::Constant)
    expr.value = cast<IntegerAttr>(leaf).getInt();
  else if (expr.op == Op::Cast)
    expr.type = *manifest::parseElementType(cast<StringAttr>(leaf).getValue());
  else if (leaf)
    expr.index = static_cast<int>(cast<IntegerAttr>(leaf).getInt());
  llvm::append_range(expr.operands, llvm::map_range(attribute.getOperands(), exprOf));
  return expr;
}

} // namespace tilec::tile
