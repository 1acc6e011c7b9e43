//===- Symbol.cpp - A scalar as a formula ---------------------------------===//
#include "frontend/check/Symbol.h"

#include <set>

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

/// Expands formulas into sums of products of atoms. Coefficients wrap, as the language's do.
class Expander {
public:
  using Polynomial = std::map<std::multiset<size_t>, uint64_t>;

  Polynomial expand(const Formula &formula) {
    if (auto *integer = std::get_if<int64_t>(&formula.value); integer && formula.op == Op::Constant)
      return sum({}, {{{}, 1}}, *integer);
    if (formula.op == Op::Cast && keepsIndices(formula))
      return expand(formula.operands[0]);
    if (formula.op == Op::Negate)
      return sum({}, expand(formula.operands[0]), -1);
    if (formula.op == Op::Add || formula.op == Op::Subtract)
      return sum(expand(formula.operands[0]), expand(formula.operands[1]),
                 formula.op == Op::Add ? 1 : -1);
    if (formula.op == Op::Multiply) {
      Polynomial a = expand(formula.operands[0]), b = expand(formula.operands[1]);
      if (a.size() * b.size() <= maxTerms)
        return product(a, b);
    }
    if (formula.op == Op::ShiftLeft) {
      Polynomial bits = expand(formula.operands[1]);
      if (uint64_t by = bits[{}]; bits.size() == 1 && by < 64)
        return sum({}, expand(formula.operands[0]), uint64_t(1) << by);
    }
    size_t atom = llvm::find(atoms, formula) - atoms.begin();
    if (atom == atoms.size())
      atoms.push_back(formula);
    return {{{atom}, 1}};
  }

  static Polynomial sum(Polynomial a, const Polynomial &b, uint64_t factor) {
    for (const auto &[term, coefficient] : b) {
      a[term] += factor * coefficient;
      if (a[term] == 0)
        a.erase(term);
    }
    return a;
  }

private:
  /// Whether a cast changes only values that have overflowed a 32-bit index.
  static bool keepsIndices(const Formula &cast) {
    return manifest::bytesOf(cast.type) >= 4 && !contains(cast, isReal);
  }

  static Polynomial product(const Polynomial &a, const Polynomial &b) {
    Polynomial result;
    for (const auto &[left, factor] : a)
      for (const auto &[right, coefficient] : b) {
        std::multiset<size_t> term = left;
        term.insert(right.begin(), right.end());
        result = sum(std::move(result), {{term, coefficient}}, factor);
      }
    return result;
  }

  std::vector<Formula> atoms;
};

} // namespace

Symbol::Symbol(Formula leaf) : formula(std::make_shared<const Formula>(std::move(leaf))) {}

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

bool Symbol::usesFloats() const { return contains(*formula, isReal); }

std::optional<int64_t> Symbol::distanceFrom(const Symbol &other) const {
  Expander expander;
  Expander::Polynomial rest =
      Expander::sum(expander.expand(expr()), expander.expand(other.expr()), -1);
  uint64_t constant = rest[{}];
  return rest.size() == 1 ? std::optional(int64_t(constant)) : std::nullopt;
}

} // namespace tilec::frontend
