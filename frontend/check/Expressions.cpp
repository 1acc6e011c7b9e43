//===- Expressions.cpp - Operators, tuples and conditions -----------------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"

namespace tilec::frontend {
namespace {

using enum Expr::Kind;

constexpr int maxDepth = 400;
constexpr int maxSteps = 100'000;
constexpr size_t maxTupleSize = 1024;

size_t sizeOf(const Value &value) {
  size_t size = 1;
  if (const auto *tuple = value.as<frontend::Tuple>())
    for (const Value &item : *tuple)
      size += sizeOf(item);
  return size;
}

} // namespace

Checker::Step::Step(Checker &checker, Place place)
    : place(checker.emitter.place, place), depth(checker.depth, checker.depth + 1) {
  if (checker.depth > maxDepth)
    checker.emitter.fail(Mistake::Limit, "this passes the limit on nesting, which is " +
                                             std::to_string(maxDepth) +
                                             " levels, counting inlined helpers and early exits");
  if (++checker.steps > maxSteps * checker.emitter.room())
    checker.emitter.failSize(count(size_t(maxSteps) * checker.emitter.room(), "expression") +
                             " and statements");
}

Value Checker::evaluate(const Expr &expr) {
  Step step(*this, expr.place);
  llvm::ArrayRef<Expr> operands = expr.operands;
  switch (expr.kind) {
  case Name:
    return read(lookUp(expr.text));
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
    return makeTuple(operands);
  case Unary: {
    Value operand = evaluate(operands[0]);
    if (expr.text == "+")
      return asNumeric(emitter, operand);
    auto apply = [op = expr.text == "-" ? Op::Negate : Op::Invert](Emitter &emitter,
                                                                   llvm::ArrayRef<Value> x) {
      return unary(emitter, op, x[0]);
    };
    return emitter.weak.apply(apply, expr.text == "not" ? choiceOf(operand) : operand);
  }
  case Binary: {
    Value left = evaluate(operands[0]);
    return operate(expr.text, left, evaluate(operands[1]));
  }
  case Logical: {
    Value left = choiceOf(evaluate(operands[0]));
    auto right = [&] { return choiceOf(evaluate(operands[1])); };
    auto decided = [&]() -> Value { return Number{expr.text == "or"}; };
    return expr.text == "and" ? choose(left, right, decided) : choose(left, decided, right);
  }
  case Comparison:
    return compare(operands[1].text.starts_with("is") ? refer(operands[0]) : evaluate(operands[0]),
                   operands.drop_front());
  case Conditional:
    return read(conditional(operands));
  case Attribute:
    rejectModule(expr);
    return attribute(refer(operands[0]), expr.text);
  case Call:
    return call(expr);
  case Subscript: {
    Value result = subscript(expr);
    return reuseRead(result.is<Selection>() ? load(emitter, *result.as<Selection>()) : result);
  }
  default:
    emitter.fail(Mistake::Subscript, quote(spell(expr)) + " cannot stand here");
  }
}

Value Checker::conditional(llvm::ArrayRef<Expr> operands) {
  Value condition = choiceOf(evaluate(operands[0]));
  auto arm = [&](const Expr &chosen) {
    if (condition.constant())
      return refer(chosen);
    Value value = evaluate(chosen);
    // Between scalars it is only a `where`.
    if (emitter.inFunc() && !combining && !(value.isNumeric() && value.shape().empty()))
      failBranch();
    return value;
  };
  return choose(condition, [&] { return arm(operands[1]); }, [&] { return arm(operands[2]); });
}

Value Checker::makeTuple(llvm::ArrayRef<Expr> items) {
  frontend::Tuple tuple;
  size_t size = 0;
  for (const Expr &item : items) {
    size += sizeOf(tuple.emplace_back(evaluate(item)));
    if (size > maxTupleSize)
      emitter.fail(Mistake::Limit, "a tuple holds at most " + count(maxTupleSize, "value"));
  }
  return tuple;
}

Value Checker::operate(std::string_view op, const Value &a, const Value &b) {
  if (op == "@")
    return emitter.weak.apply(findBuiltin("dot")->emit, {a, b, Value()});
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

Value Checker::compare(const Value &left, llvm::ArrayRef<Expr> comparators) {
  const Expr &first = comparators.front();
  Step step(*this, first.place);
  const Expr &operand = first.operands[0];
  Value right = first.text.starts_with("is") ? refer(operand) : evaluate(operand);
  Value result = operate(first.text, left, right);
  if (comparators.size() == 1)
    return result;
  return choose(
      choiceOf(result), [&] { return choiceOf(compare(right, comparators.drop_front())); },
      []() -> Value { return Number{false}; });
}

Value Checker::choiceOf(const Value &value) {
  return combining && value.is<Tile>() ? cast(emitter, value, DType::Bool) : truthOf(value);
}

Value Checker::truthOf(const Value &value) {
  if (const auto *number = value.as<Number>())
    return Number{number->real() != 0};
  if (!asNumeric(emitter, value).shape().empty())
    emitter.fail(Mistake::Condition, "a condition must be a scalar, not " + describe(value) +
                                         "; tiles use `&`, `|`, `~`, `where`, `any` and `all`");
  return cast(emitter, value, DType::Bool);
}

} // namespace tilec::frontend
