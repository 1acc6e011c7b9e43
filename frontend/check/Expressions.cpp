//===- Expressions.cpp - Operators, tuples and conditions -----------------===//
#include "frontend/check/Expressions.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Branches.h"
#include "frontend/check/Calls.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Names.h"
#include "frontend/check/RepeatedReads.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Subscripts.h"

namespace tilec::frontend {
namespace {

using enum Expr::Kind;

constexpr size_t maxTupleSize = 1024;

size_t sizeOf(const Value &value) {
  size_t size = 1;
  if (const auto *tuple = value.as<frontend::Tuple>())
    for (const Value &item : *tuple)
      size += sizeOf(item);
  return size;
}

void checkSize(Emitter &emitter, size_t size) {
  if (size > maxTupleSize)
    emitter.fail(Mistake::Limit, "a tuple holds at most " + count(maxTupleSize, "value"));
}

} // namespace

static Value makeTuple(Context &context, llvm::ArrayRef<Expr> items) {
  frontend::Tuple tuple;
  size_t size = 0;
  for (const Expr &item : items) {
    size += sizeOf(tuple.emplace_back(evaluate(context, item)));
    checkSize(context.emitter, size);
  }
  return tuple;
}

static Value compare(Context &context, const Value &left, llvm::ArrayRef<Expr> comparators) {
  const Expr &first = comparators.front();
  Step step(context, first.place);
  const Expr &operand = first.operands[0];
  Value right = first.text.starts_with("is") ? refer(context, operand) : evaluate(context, operand);
  Value result = operate(context, first.text, left, right);
  if (comparators.size() == 1)
    return result;
  return choose(
      context, choiceOf(context, result),
      [&] { return choiceOf(context, compare(context, right, comparators.drop_front())); },
      []() -> Value { return Number{false}; });
}

static Value valueOf(Context &context, const Expr &expr) {
  Emitter &emitter = context.emitter;
  llvm::ArrayRef<Expr> operands = expr.operands;
  switch (expr.kind) {
  case Name:
    return read(context, lookUp(context, expr.text));
  case Integer:
  case Float:
  case Boolean:
    return Number::parse(expr);
  case Omitted:
  case Expr::Kind::None:
    return {};
  case String:
    return expr.text;
  case Expr::Kind::Tuple:
    return makeTuple(context, operands);
  case Unary: {
    Value operand = evaluate(context, operands[0]);
    if (expr.text == "+")
      return asNumeric(emitter, operand);
    auto apply = [op = expr.text == "-" ? Op::Negate : Op::Invert](Emitter &emitter,
                                                                   llvm::ArrayRef<Value> x) {
      return unary(emitter, op, x[0]);
    };
    return emitter.weak.apply(apply, expr.text == "not" ? choiceOf(context, operand) : operand);
  }
  case Binary: {
    Value left = evaluate(context, operands[0]);
    return operate(context, expr.text, left, evaluate(context, operands[1]));
  }
  case Logical: {
    Value left = choiceOf(context, evaluate(context, operands[0]));
    auto right = [&] { return choiceOf(context, evaluate(context, operands[1])); };
    auto decided = [&]() -> Value { return Number{expr.text == "or"}; };
    return expr.text == "and" ? choose(context, left, right, decided)
                              : choose(context, left, decided, right);
  }
  case Comparison:
    return compare(context,
                   operands[1].text.starts_with("is") ? refer(context, operands[0])
                                                      : evaluate(context, operands[0]),
                   operands.drop_front());
  case Conditional:
    return read(context, evaluateConditional(context, operands));
  case Attribute:
    rejectModule(context, expr);
    return attributeOf(context, refer(context, operands[0]), expr.text);
  case Call:
    return evaluateCall(context, expr);
  case Subscript: {
    Value result = evaluateSubscript(context, expr);
    return reuseRead(context,
                     result.is<Selection>() ? load(emitter, *result.as<Selection>()) : result);
  }
  default:
    emitter.fail(Mistake::Subscript, quote(spell(expr)) + " cannot stand here");
  }
}

Value evaluate(Context &context, const Expr &expr) {
  Step step(context, expr.place);
  Value value = valueOf(context, expr);
  sight(context, expr, value);
  return value;
}

Value evaluateConditional(Context &context, llvm::ArrayRef<Expr> operands) {
  Value condition = choiceOf(context, evaluate(context, operands[0]));
  auto arm = [&](const Expr &chosen) {
    if (condition.constant())
      return refer(context, chosen);
    Value value = evaluate(context, chosen);
    // Between scalars it is only a `where`.
    if (context.emitter.inFunc() && !context.combining &&
        !(value.isNumeric() && value.shape().empty()))
      failBranch(context);
    return value;
  };
  return choose(
      context, condition, [&] { return arm(operands[1]); }, [&] { return arm(operands[2]); });
}

Value operate(Context &context, std::string_view op, const Value &a, const Value &b) {
  Emitter &emitter = context.emitter;
  if (op == "@")
    return emitter.weak.apply(findBuiltin("dot")->emit, {a, b, Value()});
  if (op == "+" && a.is<frontend::Tuple>() && b.is<frontend::Tuple>()) {
    frontend::Tuple joined = *a.as<frontend::Tuple>();
    llvm::append_range(joined, *b.as<frontend::Tuple>());
    checkSize(emitter, sizeOf(joined) - 1);
    return joined;
  }
  if (op.starts_with("is") && !a.is<manifest::None>() && !b.is<manifest::None>())
    emitter.fail(Mistake::Type, "`is` compares with `None`; use `==` for anything else");
  bool equality = op == "==" || op == "!=";
  if (op.starts_with("is") ||
      (equality && a.index() == b.index() && (a.is<DType>() || a.is<std::string>())))
    return Number{sameConstant(a, b) == (op == "is" || op == "==")};
  auto apply = [known = binaryOp(op)](Emitter &emitter, llvm::ArrayRef<Value> x) {
    return binary(emitter, known, x[0], x[1]);
  };
  return emitter.weak.apply(apply, {a, b});
}

Value choiceOf(Context &context, const Value &value) {
  return context.combining && value.is<Tile>() ? cast(context.emitter, value, DType::Bool)
                                               : truthOf(context, value);
}

Value truthOf(Context &context, const Value &value) {
  Emitter &emitter = context.emitter;
  if (const auto *number = value.as<Number>())
    return Number{number->real() != 0};
  if (!asNumeric(emitter, value).shape().empty())
    emitter.fail(Mistake::Condition, "a condition must be a scalar, not " + describe(value) +
                                         "; tiles use `&`, `|`, `~`, `where`, `any` and `all`");
  return cast(emitter, value, DType::Bool);
}

} // namespace tilec::frontend
