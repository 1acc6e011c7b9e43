//===- Symbol.cpp - A scalar as a formula ---------------------------------===//
#include "frontend/check/Symbol.h"

#include "support/Polynomial.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;

constexpr int maxNodes = 256;
constexpr size_t maxTerms = 64;

bool contains(const Formula &formula, bool (*test)(const Formula &)) {
  return test(formula) ||
         llvm::any_of(formula.operands, [&](const Formula &each) { return contains(each, test); });
}

bool isReal(const Formula &formula) {
  return std::holds_alternative<double>(formula.value) || manifest::isFloat(formula.type);
}

bool isClamp(const Formula &formula) {
  return formula.op == Op::Max && formula.operands[0] == Formula::constant(0);
}

/// Against `maxNodes`, an extent counts as one, so that each may be made from the one before.
int nodesOf(const Formula &formula, bool entersExtents = false) {
  int size = 1;
  if (entersExtents || !isClamp(formula))
    for (const Formula &operand : formula.operands)
      size += nodesOf(operand, entersExtents);
  return size;
}

Formula withoutClamps(Formula formula) {
  for (Formula &operand : formula.operands)
    operand = withoutClamps(std::move(operand));
  return isClamp(formula) ? formula.operands[1] : formula;
}

bool cannotBeNegative(const Formula &formula) {
  using enum Op;
  if (const auto *integer = std::get_if<int64_t>(&formula.value); formula.op == Constant)
    return integer && *integer >= 0;
  if (formula.op == Max)
    return llvm::any_of(formula.operands, cannotBeNegative);
  return llvm::is_contained({Dimension, Add, Multiply, FloorDiv, CeilDiv, Modulo, Min, NextPow2},
                            formula.op) &&
         llvm::all_of(formula.operands, cannotBeNegative);
}

/// Its atoms are places in an `Expander`'s list.
using Expanded = Polynomial<std::vector<size_t>>;

/// A rounded quotient, if `divisor` goes into all but the constant term: `(2 * N - 1) // 2`.
std::optional<Expanded> divide(Op op, const Expanded &whole, std::optional<int64_t> divisor) {
  if (!divisor || *divisor < 1)
    return std::nullopt;
  int64_t constant = whole.constantPart();
  auto [quotient, rest] = (whole - Expanded(constant)).divide(Expanded(*divisor));
  if (!rest.isZero())
    return std::nullopt;
  int64_t left = constant % *divisor;
  return quotient + Expanded(constant / *divisor + (op == Op::CeilDiv ? left > 0 : -(left < 0)));
}

/// Turns formulas into polynomials and back. It points into the formulas that it has expanded.
class Expander {
public:
  Expanded expand(const Formula &formula) {
    if (auto *integer = std::get_if<int64_t>(&formula.value); integer && formula.op == Op::Constant)
      return Expanded(*integer);
    std::vector<Expanded> parts;
    parts.reserve(formula.operands.size());
    for (const Formula &operand : formula.operands)
      parts.push_back(expand(operand));
    if (formula.op == Op::Cast && keepsIndices(formula))
      return parts[0];
    if (formula.op == Op::Negate)
      return -parts[0];
    if (formula.op == Op::Add || formula.op == Op::Subtract)
      return formula.op == Op::Add ? parts[0] + parts[1] : parts[0] - parts[1];
    if (formula.op == Op::Multiply &&
        parts[0].monomials().size() * parts[1].monomials().size() <= maxTerms)
      return parts[0] * parts[1];
    if (formula.op == Op::ShiftLeft)
      if (std::optional<int64_t> bits = parts[1].constant(); bits && uint64_t(*bits) < 64)
        return parts[0] * Expanded(int64_t(uint64_t(1) << *bits));
    if (formula.op == Op::FloorDiv || formula.op == Op::CeilDiv)
      if (std::optional<Expanded> quotient = divide(formula.op, parts[0], parts[1].constant()))
        return *quotient;
    auto isSame = [&](const Atom &atom) {
      const Formula &other = *atom.formula;
      return other.op == formula.op && other.value == formula.value &&
             other.index == formula.index && other.type == formula.type && atom.parts == parts;
    };
    size_t atom = llvm::find_if(atoms, isSame) - atoms.begin();
    if (atom == atoms.size())
      atoms.push_back({&formula, parts});
    return Expanded::of(atom);
  }

  /// The terms that are added, then those that are subtracted, with the constant last among each.
  Formula collect(const Expanded &polynomial) const {
    std::vector<std::pair<std::vector<size_t>, uint64_t>> terms(polynomial.monomials().begin(),
                                                                polynomial.monomials().end());
    std::ranges::sort(terms, {}, [](const auto &term) {
      return std::tuple(int64_t(term.second) < 0, term.first.empty(), term.first);
    });
    std::optional<Formula> total;
    for (const auto &[term, coefficient] : terms) {
      bool subtracts = total && int64_t(coefficient) < 0;
      std::optional<Formula> factors;
      if (auto size = int64_t(subtracts ? -coefficient : coefficient); size != 1 || term.empty())
        factors = Formula::constant(size);
      for (size_t atom : term)
        join(factors, Op::Multiply, *atoms[atom].formula);
      join(total, subtracts ? Op::Subtract : Op::Add, *factors);
    }
    return total.value_or(Formula::constant(0));
  }

private:
  /// A leaf, or an operation that polynomials do not have, with its operands expanded.
  struct Atom {
    const Formula *formula;
    std::vector<Expanded> parts;
  };

  static void join(std::optional<Formula> &left, Op op, const Formula &right) {
    left = left ? Formula::apply(op, {*left, right}) : right;
  }

  /// Whether a cast changes only values that have overflowed a 32-bit index.
  static bool keepsIndices(const Formula &cast) {
    return manifest::bytesOf(cast.type) >= 4 && !contains(cast, isReal);
  }

  std::vector<Atom> atoms;
};

} // namespace

Symbol::Symbol(Formula whole)
    : formula(std::make_shared<const Formula>(std::move(whole))), nodes(nodesOf(*formula)) {}

Symbol Symbol::unknown(int id) { return Symbol(Formula::argument(-1 - id)); }

Symbol Symbol::apply(Op op, DType type, llvm::ArrayRef<Symbol> operands) {
  int nodes = 1;
  for (const Symbol &operand : operands)
    nodes += operand ? operand.nodes : maxNodes;
  // The launcher's integers are signed.
  if (nodes > maxNodes || type == DType::U64)
    return {};
  Formula formula{.op = op};
  for (const Symbol &operand : operands)
    formula.operands.push_back(operand.expr());
  if (op == Op::Cast)
    formula.type = type;
  else if (type != DType::I64 && type != DType::Bool)
    formula = Formula::cast(type, std::move(formula));
  Symbol result(std::move(formula));
  result.nodes = nodes;
  return result;
}

bool Symbol::knownAtLaunch() const {
  return formula && !contains(*formula, [](const Formula &each) { return each.index < 0; });
}

int Symbol::length() const { return nodesOf(expr(), /*entersExtents=*/true); }

bool Symbol::usesFloats() const { return contains(*formula, isReal); }

std::optional<int64_t> Symbol::constant() const {
  const auto *integer = formula ? std::get_if<int64_t>(&formula->value) : nullptr;
  return integer && formula->op == Op::Constant ? std::optional(*integer) : std::nullopt;
}

std::optional<int64_t> Symbol::distanceFrom(const Symbol &other) const {
  if (!formula || !other)
    return std::nullopt;
  Expander expander;
  return (expander.expand(expr()) - expander.expand(other.expr())).constant();
}

Symbol Symbol::simplified() const {
  if (!formula)
    return {};
  Expander expander;
  Symbol result(expander.collect(expander.expand(expr())));
  return result.nodes > maxNodes ? *this : result;
}

Symbol Symbol::dividedUp(int64_t divisor) const {
  return divisor == 1 ? simplified()
                      : apply(Op::CeilDiv, DType::I64, {simplified(), of(divisor)}).simplified();
}

Symbol Symbol::dividedExactly(const Symbol &divisor) const {
  if (!formula || !divisor)
    return {};
  Expander expander;
  Expanded whole = expander.expand(expr());
  auto [quotient, rest] = whole.divide(expander.expand(divisor.expr()));
  return rest.isZero() ? Symbol(expander.collect(quotient)) : Symbol();
}

Symbol Symbol::clamped() const {
  if (!formula || cannotBeNegative(expr()))
    return *this;
  return Symbol(Formula::apply(Op::Max, {Formula::constant(0), expr()}));
}

Symbol Symbol::unclamped() const {
  Symbol plain = simplified();
  return plain && isClamp(plain.expr()) ? Symbol(plain.expr().operands[1]).unclamped() : plain;
}

Symbol Symbol::formal() const {
  return formula ? Symbol(withoutClamps(expr())).simplified() : Symbol();
}

Symbol operator+(const Symbol &a, const Symbol &b) {
  return Symbol::apply(Op::Add, DType::I64, {a, b}).simplified();
}

Symbol operator-(const Symbol &a, const Symbol &b) {
  return Symbol::apply(Op::Subtract, DType::I64, {a, b}).simplified();
}

Symbol operator*(const Symbol &a, const Symbol &b) {
  return Symbol::apply(Op::Multiply, DType::I64, {a, b}).simplified();
}

} // namespace tilec::frontend
