//===- Sizes.cpp - Between terms and what the launcher computes -----------===//
#include "fusion/terms/Sizes.h"

#include "dialects/tile/ElementTypes.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Simplify.h"
#include "support/Expected.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

using manifest::ElementType;
using manifest::Expr;
using manifest::Op;

/// The launcher's op for an `i64` or `i1` term.
std::optional<Op> opOf(Term term) {
  if (term->is<arith::CmpIOp>()) {
    constexpr std::array ops{Op::Equal,     Op::NotEqual, Op::Less,
                             Op::LessEqual, Op::Greater,  Op::GreaterEqual};
    auto index = static_cast<size_t>(term->predicate());
    return index < ops.size() && (*term)[0]->type.isInteger(64) ? std::optional(ops[index])
                                                                : std::nullopt;
  }
  if (term->is<arith::AndIOp, arith::OrIOp, arith::XOrIOp>() && term->type.isInteger(1))
    return term->is<arith::AndIOp>() ? Op::And : term->is<arith::OrIOp>() ? Op::Or : Op::Xor;
  if (term->kind != Kind::Map || !term->type.isInteger(64))
    return std::nullopt;
  return llvm::StringSwitch<std::optional<Op>>(term->name)
      .Case(arith::AddIOp::getOperationName(), Op::Add)
      .Case(arith::SubIOp::getOperationName(), Op::Subtract)
      .Case(arith::MulIOp::getOperationName(), Op::Multiply)
      .Case(arith::FloorDivSIOp::getOperationName(), Op::FloorDiv)
      .Case(arith::CeilDivSIOp::getOperationName(), Op::CeilDiv)
      .Case(arith::MinSIOp::getOperationName(), Op::Min)
      .Case(arith::MaxSIOp::getOperationName(), Op::Max)
      .Case(arith::SelectOp::getOperationName(), Op::Select)
      .Default(std::nullopt);
}

bool widensInput(Term term) {
  return term->is<arith::ExtSIOp, arith::ExtUIOp>() && (*term)[0]->kind == Kind::Input &&
         term->type.isInteger(64) && !(*term)[0]->type.isInteger(1);
}

ElementType integerType(unsigned bits, bool isSigned) {
  ElementType first = isSigned ? ElementType::I8 : ElementType::U8;
  return static_cast<ElementType>(static_cast<int>(first) + llvm::countr_zero(bits / 8));
}

bool isInteger(const Pool &pool, const Expr &expr) {
  if (expr.op == Op::Cast)
    return !isFloat(expr.type);
  if (expr.op == Op::Argument)
    return !isFloat(pool.signature.arguments[expr.index].type);
  return expr.op != Op::Divide && std::holds_alternative<int64_t>(expr.value) &&
         llvm::all_of(expr.operands, [&](const Expr &each) { return isInteger(pool, each); });
}

} // namespace

ElementType elementTypeOf(Type type) {
  if (std::optional<ElementType> known = tile::elementTypeOf(type))
    return *known;
  throw Error{ErrorCode::Internal, "a value has a type that the language lacks"};
}

Type storedTypeOf(Builder &builder, ElementType type) {
  return tile::scalarTypeOf(builder.getContext(),
                            type == ElementType::Bool ? ElementType::I8 : type);
}

Term termOf(Pool &pool, const Expr &expr) {
  Type wide = pool.builder.getI64Type();
  if (!isInteger(pool, expr))
    return pool.input(Expr::cast(ElementType::I64, expr), wide);
  auto operand = [&](int index) { return termOf(pool, expr.operands[index]); };
  switch (expr.op) {
  case Op::Constant:
    return pool.integer(std::get<int64_t>(expr.value));
  case Op::Argument: {
    ElementType type = pool.signature.arguments[expr.index].type;
    if (type == ElementType::Bool || bytesOf(type) == 8)
      break;
    Term narrow = pool.input(expr, storedTypeOf(pool.builder, type));
    return isSigned(type) ? pool.map<arith::ExtSIOp>(narrow, wide)
                          : pool.map<arith::ExtUIOp>(narrow, wide);
  }
  case Op::Cast:
    if (expr.type != ElementType::I64 || !isInteger(pool, expr.operands[0]))
      break;
    return operand(0);
  case Op::Negate:
    return pool.subtract(pool.integer(0), operand(0));
  case Op::Add:
    return pool.add(operand(0), operand(1));
  case Op::Subtract:
    return pool.subtract(operand(0), operand(1));
  case Op::Multiply:
    return pool.multiply(operand(0), operand(1));
  case Op::Min:
    return pool.min(operand(0), operand(1));
  case Op::Max:
    return pool.max(operand(0), operand(1));
  case Op::FloorDiv:
  case Op::CeilDiv: {
    Term a = operand(0), b = operand(1);
    if (!isAtMost(pool, pool.integer(0), b))
      break;
    Term quotient = expr.op == Op::FloorDiv ? pool.floorDiv(a, b) : pool.ceilDiv(a, b);
    return pool.multiply(quotient, pool.min(b, pool.integer(1)));
  }
  default:
    break;
  }
  return pool.input(expr, wide);
}

int viewOf(Pool &pool, const manifest::View &view) {
  View converted{view.tensor, storedTypeOf(pool.builder, pool.typeOfTensor(view.tensor)), {}, {}};
  for (const Expr &start : view.start)
    converted.start.push_back(termOf(pool, start));
  for (const manifest::View::Axis &axis : view.axes)
    converted.axes.push_back({termOf(pool, axis.extent), axis.along, termOf(pool, axis.step)});
  return pool.add(converted);
}

bool isKnownAtLaunch(Term term) {
  if (term->reads || !term->free.empty())
    return false;
  // An expression is a tree, so a term that shares much would make a huge one.
  int budget = 1000;
  for (Terms work{term}; !work.empty();) {
    Term each = work.pop_back_val();
    if (widensInput(each) || each->integer() ||
        (each->kind == Kind::Input && each->type.isInteger(64)))
      continue;
    if (--budget < 0 || !opOf(each))
      return false;
    llvm::append_range(work, each->operands);
  }
  return true;
}

Expr exprOf(const Pool &pool, Term term) {
  if (std::optional<int64_t> constant = term->integer())
    return Expr::constant(*constant);
  if (term->kind == Kind::Input)
    return pool.input(term->number);
  if (widensInput(term))
    return Expr::cast(
        integerType((*term)[0]->type.getIntOrFloatBitWidth(), term->is<arith::ExtSIOp>()),
        exprOf(pool, (*term)[0]));
  std::optional<Op> op = opOf(term);
  if (!op)
    throw Error{ErrorCode::Internal, "a size is not one that the launcher can compute"};
  std::vector<Expr> operands;
  for (Term operand : term->operands)
    operands.push_back(exprOf(pool, operand));
  return Expr::apply(*op, operands);
}

manifest::View manifestOf(const Pool &pool, const View &view) {
  manifest::View converted{view.tensor, {}, {}};
  for (Term start : view.start)
    converted.start.push_back(exprOf(pool, start));
  for (const View::Axis &axis : view.axes)
    converted.axes.push_back(
        {exprOf(pool, axis.extent), axis.along, exprOf(pool, axis.step), axis.spans});
  return converted;
}

std::string spellTensor(const Pool &pool, int tensor) {
  int count = pool.signature.arguments.size();
  return tensor < count ? pool.signature.arguments[tensor].name
                        : "@" + std::to_string(tensor - count);
}

std::string spell(const Pool &pool, Term term) {
  if (std::optional<int64_t> constant = term->integer())
    return std::to_string(*constant);
  if (term->kind == Kind::Input) {
    const Expr &expr = pool.input(term->number);
    return expr.op == Op::Dimension  ? pool.signature.dimensions[expr.index]
           : expr.op == Op::Argument ? pool.signature.arguments[expr.index].name
                                     : "?";
  }
  if (std::optional<StringRef> name = raggedNameOf(term))
    return name->str();
  if (widensInput(term) || unguarded(term) != term ||
      (term->is<arith::MinSIOp>() && (*term)[0] == (*term)[1]))
    return spell(pool, (*term)[0]);
  auto side = [&](int index) {
    std::string text = spell(pool, (*term)[index]);
    bool binds = term->is<arith::MulIOp, arith::FloorDivSIOp>() && StringRef(text).contains(' ');
    return binds ? "(" + text + ")" : text;
  };
  if (term->is<arith::MinSIOp, arith::MaxSIOp>())
    return llvm::formatv("{0}({1}, {2})", term->is<arith::MinSIOp>() ? "min" : "max", side(0),
                         side(1));
  // The guard of a division by zero is noise to a reader.
  if (term->is<arith::MulIOp>())
    for (int index : {0, 1})
      if ((*term)[index]->is<arith::MinSIOp>() && (*(*term)[index])[1]->integer() == 1)
        return spell(pool, (*term)[1 - index]);
  if (std::optional<int64_t> first = term->is<arith::AddIOp>() ? (*term)[0]->integer() : 0;
      first.value_or(0))
    return llvm::formatv("{0} {1} {2}", side(1), *first < 0 ? '-' : '+',
                         StringRef(side(0)).ltrim('-'));
  const char *sign = term->is<arith::AddIOp>()         ? " + "
                     : term->is<arith::SubIOp>()       ? " - "
                     : term->is<arith::MulIOp>()       ? " * "
                     : term->is<arith::FloorDivSIOp>() ? " // "
                                                       : nullptr;
  return sign ? side(0) + sign + side(1) : "?";
}

} // namespace tilec::fusion
