//===- Expressions.cpp - Names, operators and attributes ------------------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"

namespace tilec::frontend {
namespace {

using enum Expr::Kind;

constexpr int maxDepth = 300;
constexpr int maxSteps = 200'000;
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
    checker.emitter.fail(Mistake::Limit, "this is nested too deeply, counting inlined helpers");
  if (++checker.steps > maxSteps)
    checker.emitter.fail(Mistake::Limit,
                         "the kernel is too large once unrolled and inlined; loop with `range`");
}

Value Checker::evaluate(const Expr &expr) {
  Step step(*this, expr.place);
  llvm::ArrayRef<Expr> operands = expr.operands;
  switch (expr.kind) {
  case Name:
    return lookUp(expr.text);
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
    return unary(emitter, expr.text == "-" ? Op::Negate : Op::Invert,
                 expr.text == "not" ? truthOf(operand) : operand);
  }
  case Binary: {
    Value left = evaluate(operands[0]);
    return operate(expr.text, left, evaluate(operands[1]));
  }
  case Logical: {
    Value left = truthOf(evaluate(operands[0]));
    auto right = [&] { return truthOf(evaluate(operands[1])); };
    auto decided = [&]() -> Value { return Number{expr.text == "or"}; };
    return expr.text == "and" ? choose(left, right, decided) : choose(left, decided, right);
  }
  case Comparison:
    return compare(evaluate(operands[0]), operands.drop_front());
  case Conditional:
    return choose(
        truthOf(evaluate(operands[0])), [&] { return evaluate(operands[1]); },
        [&] { return evaluate(operands[2]); });
  case Attribute:
    return attribute(evaluate(operands[0]), expr.text);
  case Call:
    return call(expr);
  case Subscript: {
    Value result = subscript(expr);
    return result.is<Access>() ? load(emitter, *result.as<Access>()) : result;
  }
  default:
    emitter.fail(Mistake::Subscript, quote(spell(expr)) + " cannot stand here");
  }
}

Value Checker::lookUp(const std::string &name) {
  if (auto found = frame->variables.find(name); found != frame->variables.end()) {
    if (const auto *unset = found->second.as<Unset>())
      emitter.fail(unset->kind, quote(name) + " " + unset->reason);
    return found->second;
  }
  // The prelude never sees the user's names, nor the user those that it starts with `_`.
  bool inPrelude = frame->item->place.source == prelude.source.get();
  const Item *item = inPrelude ? nullptr : file.find(name);
  if (!item && (inPrelude || !name.starts_with('_')))
    item = prelude.find(name);
  if (item && item->kind == Item::Kind::Helper)
    return item;
  if (item && item->kind != Item::Kind::Const)
    emitter.fail(Mistake::Call, quote(name) + " is an entry; a kernel can call only a `def`");
  if (item)
    return enter(*item, [&] {
      Value value = evaluate(item->value);
      if (value.is<Tile>() && !value.constant())
        fail(Mistake::CompileTime, item->place, quote(name) + " must be known at compile time");
      return value;
    });
  if (std::optional<Value> constant = findConstant(name))
    return *constant;
  if (const Builtin *builtin = findBuiltin(name))
    return builtin;
  if (isUnsupported(name))
    emitter.unsupported(quote(name));
  emitter.fail(Mistake::UnknownName, "unknown name " + quote(name));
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
    return product(emitter, a, b);
  if (op.starts_with("is") && !a.is<manifest::None>() && !b.is<manifest::None>())
    emitter.fail(Mistake::Type, "`is` compares with `None`; use `==` for anything else");
  bool equality = op == "==" || op == "!=";
  if (op.starts_with("is") ||
      (equality && a.index() == b.index() && (a.is<DType>() || a.is<std::string>())))
    return Number{sameConstant(a, b) == (op == "is" || op == "==")};
  return binary(emitter, binaryOp(op), a, b);
}

Value Checker::compare(const Value &left, llvm::ArrayRef<Expr> comparators) {
  const Expr &first = comparators.front();
  Step step(*this, first.place);
  Value right = evaluate(first.operands[0]), result = operate(first.text, left, right);
  if (comparators.size() == 1)
    return result;
  return choose(
      truthOf(result), [&] { return truthOf(compare(right, comparators.drop_front())); },
      []() -> Value { return Number{false}; });
}

Value Checker::attribute(const Value &base, const std::string &name) {
  const Tensor *tensor = base.is<const Tensor *>() ? *base.as<const Tensor *>() : nullptr;
  if (tensor || base.isNumeric()) {
    frontend::Tuple shape = tensor ? tensor->shape : frontend::Tuple();
    if (!tensor)
      llvm::append_range(shape, llvm::map_range(base.shape(), Number::of));
    if (name == "shape")
      return shape;
    if (name == "ndim")
      return Number::of(shape.size());
    if (name == "dtype")
      return tensor ? tensor->type : base.type();
    if (name == "T")
      return transpose(emitter, base);
  }
  emitter.fail(Mistake::UnknownName,
               name == "to"   ? "`.to` must be called, as in `x.to(f32)`"
               : name == "at" ? "`.at` must follow a tensor and take subscripts, as in `x.at[i, j]`"
                              : describe(base) + " has no attribute " + quote(name));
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
