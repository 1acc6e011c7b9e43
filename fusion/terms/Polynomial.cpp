//===- Polynomial.cpp - The normal form of indices and extents ------------===//
#include "fusion/terms/Polynomial.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

bool isEarlier(Term a, Term b) { return a->id < b->id; }

template <typename Op>
Term plain(Pool &pool, Term a, Term b) {
  return pool.intern({Kind::Map, a->type, Terms{a, b}, /*number=*/1,
                      pool.builder.getDictionaryAttr({}),
                      pool.builder.getStringAttr(Op::getOperationName())});
}

} // namespace

bool Polynomial::Order::operator()(const Terms &a, const Terms &b) const {
  // What varies along fewer axes is added first, so that it leaves loops.
  auto spread = [](const Terms &atoms) {
    size_t axes = 0;
    for (Term atom : atoms)
      axes += atom->free.size();
    return axes;
  };
  if (spread(a) != spread(b))
    return spread(a) < spread(b);
  return std::ranges::lexicographical_compare(a, b, isEarlier);
}

Polynomial::Polynomial(int64_t constant) {
  if (constant)
    monomials[{}] = constant;
}

Polynomial::Polynomial(Term term) {
  if (std::optional<int64_t> constant = term->integer()) {
    *this = Polynomial(*constant);
  } else if (term->kind == Kind::Map && term->number) { // Only `build` makes these.
    Polynomial a((*term)[0]), b((*term)[1]);
    *this = term->is<arith::AddIOp>() ? a + b : term->is<arith::SubIOp>() ? a - b : a * b;
  } else {
    monomials[{term}] = 1;
  }
}

Term Polynomial::build(Pool &pool) const {
  Term sum = nullptr;
  for (const auto &[atoms, coefficient] : monomials) {
    bool subtracts = sum && coefficient == -1;
    Term product =
        (coefficient == 1 || subtracts) && !atoms.empty() ? nullptr : pool.integer(coefficient);
    for (Term atom : atoms)
      product = product ? plain<arith::MulIOp>(pool, atom, product) : atom;
    sum = !sum        ? product
          : subtracts ? plain<arith::SubIOp>(pool, sum, product)
                      : plain<arith::AddIOp>(pool, sum, product);
  }
  return sum ? sum : pool.integer(0);
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const auto &[atoms, coefficient] : other.monomials) {
    int64_t &total = sum.monomials[atoms];
    total = static_cast<int64_t>(static_cast<uint64_t>(total) + coefficient);
    if (!total)
      sum.monomials.erase(atoms);
  }
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const auto &[left, a] : monomials)
    for (const auto &[right, b] : other.monomials) {
      Terms atoms;
      std::ranges::merge(left, right, std::back_inserter(atoms), isEarlier);
      Polynomial one;
      one.monomials[atoms] = static_cast<int64_t>(static_cast<uint64_t>(a) * b);
      product = product + one;
    }
  return product;
}

std::pair<Polynomial, Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.monomials.size() != 1 || divisor.monomials.begin()->second < 1)
    return {Polynomial(), *this};
  const auto &[factors, scale] = *divisor.monomials.begin();
  Polynomial quotient, rest;
  for (const auto &[atoms, coefficient] : monomials) {
    Terms others;
    std::ranges::set_difference(atoms, factors, std::back_inserter(others), isEarlier);
    if (others.size() + factors.size() == atoms.size() && coefficient % scale == 0)
      quotient.monomials[others] = coefficient / scale;
    else
      rest.monomials[atoms] = coefficient;
  }
  return {quotient, rest};
}

Terms Polynomial::atoms() const {
  Terms all;
  for (const Terms &atoms : llvm::make_first_range(monomials))
    for (Term atom : atoms)
      if (!llvm::is_contained(all, atom))
        all.push_back(atom);
  return all;
}

bool Polynomial::isSmall() const {
  return monomials.size() <= 12 &&
         llvm::all_of(monomials, [](const auto &each) { return each.first.size() <= 6; });
}

/// Replaces one atom after another by whichever of its bounds makes the polynomial least.
class Prover {
public:
  explicit Prover(const Pool &pool) : pool(pool) {}

  bool holds(const Polynomial &claim) {
    if (--fuel < 0 || !llvm::all_of(claim.monomials, cannotWrap))
      return false;
    Terms atoms = claim.atoms();
    if (atoms.empty())
      return claim.isZero() || claim.monomials.begin()->second > 0;
    // An atom's bounds are made of earlier terms, so this ends.
    Term atom = *llvm::max_element(atoms, isEarlier);
    auto [factor, rest] = claim.divide(Polynomial(atom));
    if (holds(factor))
      return holdsAtLeast(atom, factor, rest);
    return holds(-factor) && holdsAtMost(atom, factor, rest);
  }

private:
  static bool cannotWrap(const std::pair<const Terms, int64_t> &monomial) {
    const auto &[atoms, coefficient] = monomial;
    int64_t limit = int64_t{1} << (atoms.empty() ? 60 : 28);
    return -limit < coefficient && coefficient < limit &&
           llvm::count_if(atoms, [](Term atom) { return !atom->free.empty(); }) <= 1;
  }

  bool holdsWith(Term bound, const Polynomial &factor, const Polynomial &rest) {
    return holds(rest + factor * Polynomial(bound));
  }

  bool holdsAtLeast(Term atom, const Polynomial &factor, const Polynomial &rest) {
    auto with = [&](Term bound) { return holdsWith(bound, factor, rest); };
    if (atom->is<arith::MaxSIOp>())
      return llvm::any_of(atom->operands, with);
    if (atom->is<arith::MinSIOp, arith::SelectOp>())
      return llvm::all_of(ArrayRef(atom->operands).take_back(2), with);
    bool isNatural =
        atom->kind == Kind::Axis || atom->is<arith::ExtUIOp>() ||
        (atom->kind == Kind::Input && pool.input(atom->number).op == manifest::Op::Dimension) ||
        (atom->is<arith::FloorDivSIOp>() && holds(Polynomial((*atom)[0])) &&
         holds(Polynomial((*atom)[1])));
    return isNatural && holds(rest);
  }

  bool holdsAtMost(Term atom, const Polynomial &factor, const Polynomial &rest) {
    auto with = [&](Term bound) { return holdsWith(bound, factor, rest); };
    if (atom->kind == Kind::Axis)
      return holdsWith(atom->extent(), factor, rest - factor);
    if (atom->is<arith::MinSIOp>())
      return llvm::any_of(atom->operands, with);
    if (atom->is<arith::MaxSIOp, arith::SelectOp>())
      return llvm::all_of(ArrayRef(atom->operands).take_back(2), with);
    if (!atom->is<arith::FloorDivSIOp>())
      return false;
    // The quotient times the divisor is at most the dividend.
    Polynomial divisor((*atom)[1]), one(1);
    auto [times, left] = factor.divide(divisor);
    return holds(divisor - one) &&
           (left.isZero() ? holdsWith((*atom)[0], times, rest)
                          : holdsWith((*atom)[0], factor, (rest + one) * divisor - one));
  }

  const Pool &pool;
  int fuel = 300;
};

bool Polynomial::isNonNegative(const Pool &pool) const { return Prover(pool).holds(*this); }

bool isAtMost(const Pool &pool, Term a, Term b) {
  return (Polynomial(b) - Polynomial(a)).isNonNegative(pool);
}

bool isInRange(const Pool &pool, Term index, Term extent) {
  return Polynomial(index).isNonNegative(pool) &&
         (Polynomial(extent) - Polynomial(index) - Polynomial(1)).isNonNegative(pool);
}

Affine affineOf(Pool &pool, Term index, function_ref<bool(Term)> wanted) {
  Polynomial start(index);
  Affine form;
  for (Term axis : start.atoms()) {
    if (axis->kind != Kind::Axis || (wanted && !wanted(axis)))
      continue;
    auto [factor, rest] = start.divide(Polynomial(axis));
    if (Term step = factor.build(pool); step->free.empty()) {
      form.steps.emplace_back(axis, step);
      start = rest;
    }
  }
  form.start = start.build(pool);
  return form;
}

} // namespace tilec::fusion
