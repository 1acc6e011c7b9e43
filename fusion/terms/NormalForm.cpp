//===- NormalForm.cpp - The normal form of indices and extents ------------===//
#include "fusion/terms/NormalForm.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

template <typename Op>
Term plain(Pool &pool, Term a, Term b) {
  return pool.intern({Kind::Map, a->type, Terms{a, b}, /*number=*/1,
                      pool.builder.getDictionaryAttr({}),
                      pool.builder.getStringAttr(Op::getOperationName())});
}

/// Proves that a polynomial is at least 0 wherever its axes are in range. It replaces one atom
/// after another by whichever of its bounds makes the polynomial least.
class Prover {
public:
  Prover(const Pool &pool, Term a, Term b) : pool(pool) {
    for (Term axis : llvm::concat<const Term>(a->free, b->free))
      if (!axis->extent()->integer())
        positives.push_back(expand(axis->extent()));
  }

  bool holds(const Expanded &claim) {
    if (--fuel < 0 || !llvm::all_of(claim.monomials(), cannotWrap))
      return false;
    Terms atoms = claim.atoms();
    if (atoms.empty())
      return claim.constantPart() >= 0;
    for (const Expanded &positive : positives)
      if ((claim - positive).constant() >= -1)
        return true;
    // An atom's bounds are made of earlier terms, so this ends.
    Term atom = *llvm::max_element(atoms, TermOrder());
    auto [factor, rest] = claim.divide(expand(atom));
    if (isNatural(factor))
      return holdsAtLeast(atom, factor, rest);
    return isNatural(-factor) && holdsAtMost(atom, factor, rest);
  }

private:
  static bool cannotWrap(const std::pair<const Terms, int64_t> &monomial) {
    const auto &[atoms, coefficient] = monomial;
    int64_t limit = int64_t{1} << (atoms.empty() ? 60 : 28);
    return -limit < coefficient && coefficient < limit &&
           llvm::count_if(atoms, [](Term atom) { return !atom->free.empty(); }) <= 1;
  }

  bool isNatural(const Expanded &factor) {
    return holds(factor) || llvm::any_of(positives, [&](const Expanded &positive) {
             auto [quotient, rest] = factor.divide(positive);
             return fuel > 0 && rest.isZero() && isNatural(quotient);
           });
  }

  bool holdsWith(Term bound, const Expanded &factor, const Expanded &rest) {
    return holds(rest + factor * expand(bound));
  }

  bool holdsAtLeast(Term atom, const Expanded &factor, const Expanded &rest) {
    auto with = [&](Term bound) { return holdsWith(bound, factor, rest); };
    if (atom->is<arith::MaxSIOp>())
      return llvm::any_of(atom->operands, with);
    if (atom->is<arith::MinSIOp, arith::SelectOp>())
      return llvm::all_of(ArrayRef(atom->operands).take_back(2), with);
    bool startsAtZero =
        atom->kind == Kind::Axis || atom->is<arith::ExtUIOp>() ||
        (atom->kind == Kind::Input && pool.input(atom->number).op == manifest::Op::Dimension) ||
        (atom->is<arith::FloorDivSIOp>() && holds(expand((*atom)[0])) && holds(expand((*atom)[1])));
    return startsAtZero && holds(rest);
  }

  bool holdsAtMost(Term atom, const Expanded &factor, const Expanded &rest) {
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
    Expanded divisor = expand((*atom)[1]), one(1);
    auto [times, left] = factor.divide(divisor);
    return holds(divisor - one) &&
           (left.isZero() ? holdsWith((*atom)[0], times, rest)
                          : holdsWith((*atom)[0], factor, (rest + one) * divisor - one));
  }

  const Pool &pool;
  /// An axis that is in range has an extent of at least 1.
  SmallVector<Expanded> positives;
  int fuel = 300;
};

} // namespace

bool TermOrder::operator()(const Terms &a, const Terms &b) const {
  // What varies along fewer axes is added first, so that it leaves loops.
  auto spread = [](const Terms &atoms) {
    size_t axes = 0;
    for (Term atom : atoms)
      axes += atom->free.size();
    return axes;
  };
  if (spread(a) != spread(b))
    return spread(a) < spread(b);
  return std::ranges::lexicographical_compare(a, b, TermOrder());
}

Expanded expand(Term term) {
  if (std::optional<int64_t> constant = term->integer())
    return Expanded(*constant);
  if (term->kind != Kind::Map || !term->number) // Only `collect` gives a `Map` a number.
    return Expanded::of(term);
  Expanded a = expand((*term)[0]), b = expand((*term)[1]);
  return term->is<arith::AddIOp>() ? a + b : term->is<arith::SubIOp>() ? a - b : a * b;
}

Term collect(Pool &pool, const Expanded &polynomial) {
  Term sum = nullptr;
  for (const auto &[atoms, coefficient] : polynomial.monomials()) {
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

bool isAtMost(const Pool &pool, Term a, Term b) {
  auto [place, isNew] = pool.orders.try_emplace({a, b});
  if (isNew)
    place->second = Prover(pool, a, b).holds(expand(b) - expand(a));
  return place->second;
}

bool isInRange(const Pool &pool, Term index, Term extent) {
  if (index->kind == Kind::Axis && index->extent() == extent)
    return true;
  auto [place, isNew] = pool.ranges.try_emplace({index, extent});
  if (isNew)
    place->second = Prover(pool, index, extent).holds(expand(index)) &&
                    Prover(pool, index, extent).holds(expand(extent) - expand(index) - Expanded(1));
  return place->second;
}

Affine affineOf(Pool &pool, Term index, function_ref<bool(Term)> wanted) {
  Expanded start = expand(index);
  Affine form;
  for (Term axis : start.atoms()) {
    if (axis->kind != Kind::Axis || (wanted && !wanted(axis)))
      continue;
    auto [factor, rest] = start.divide(expand(axis));
    if (Term step = collect(pool, factor); step->free.empty()) {
      form.steps.emplace_back(axis, step);
      start = rest;
    }
  }
  form.start = collect(pool, start);
  return form;
}

} // namespace tilec::fusion
