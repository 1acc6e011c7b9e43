//===- Equalities.cpp - What a func's asserts say of its extents ----------===//
#include "frontend/check/Equalities.h"

#include "llvm/ADT/STLExtras.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;

bool isZero(const Symbol &integer) { return integer.distanceFrom(Symbol::of(0)) == 0; }

void collectNames(const Formula &formula, std::vector<Formula> &names) {
  if ((formula.op == Op::Dimension || formula.op == Op::Argument) &&
      !llvm::is_contained(names, formula))
    names.push_back(formula);
  for (const Formula &operand : formula.operands)
    collectNames(operand, names);
}

} // namespace

Symbol Equalities::substitute(const Symbol &formula, const Solution &solution) {
  if (!formula)
    return {};
  const Formula &whole = formula.expr();
  if (whole.operands.empty())
    return whole == solution.name ? solution.value : formula;
  std::vector<Symbol> parts;
  parts.reserve(whole.operands.size());
  for (const Formula &operand : whole.operands)
    parts.push_back(substitute(Symbol(operand), solution));
  if (whole.op == Op::FloorDiv || whole.op == Op::CeilDiv)
    if (Symbol quotient = parts[0].dividedExactly(parts[1]))
      return quotient;
  return Symbol::apply(whole.op, whole.type, parts);
}

Symbol Equalities::substituteAll(Symbol formula) const {
  formula = formula.formal();
  for (const Solution &solution : solutions)
    formula = substitute(formula, solution).simplified();
  return formula;
}

void Equalities::learnZero(const Symbol &difference) {
  Symbol zero = substituteAll(difference);
  if (!zero || zero.usesFloats() || isZero(zero))
    return;
  std::vector<Formula> names;
  collectNames(zero.expr(), names);
  for (const Formula &name : names)
    for (const Symbol &value : {Symbol(name) - zero, Symbol(name) + zero})
      if (Solution solution{name, value}; isZero(substitute(zero, solution)))
        return solutions.push_back(solution);
  zeros.push_back(difference);
}

void Equalities::learn(const Formula &condition) {
  const std::vector<Formula> &operands = condition.operands;
  // `a and b` is `b if a else false`.
  if (condition.op == Op::And || (condition.op == Op::Select && isZero(Symbol(operands[2])))) {
    learn(operands[0]);
    learn(operands[1]);
  }
  if (condition.op != Op::Equal)
    return;
  auto side = [&](const Formula &formula) {
    if (formula.op != Op::Modulo)
      return Symbol(formula);
    Symbol quotient = Symbol::unknown(quotients++);
    return Symbol(formula.operands[0]) - Symbol(formula.operands[1]) * quotient;
  };
  Symbol left = side(operands[0]);
  learnZero(left - side(operands[1]));
}

bool Equalities::prove(const Symbol &a, const Symbol &b) const {
  if (a.formal().distanceFrom(b.formal()) == 0)
    return true;
  Symbol difference = substituteAll(a) - substituteAll(b);
  return isZero(difference) || llvm::any_of(zeros, [&](const Symbol &each) {
           Symbol zero = substituteAll(each);
           return isZero(difference - zero) || isZero(difference + zero);
         });
}

} // namespace tilec::frontend
