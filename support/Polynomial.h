//===- Polynomial.h - Sums of products of atoms ---------------------------===//
//
// What an atom is, is up to the user: anything that is no sum or product. With
// the atoms 0 and 1 standing for `N` and `D`,
//
//   (N + 2) * D - D   is   {[0, 1]: 1, [1]: 1}
//
// Equal integers have one form, so their difference is zero. Coefficients wrap,
// as the language's `int` does.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>

namespace tilec {

/// `Atoms` is a list of atoms, which stands for their product. `Order` sorts the atoms in a list,
/// and also the lists.
template <typename Atoms, typename Order = std::less<>>
class Polynomial {
public:
  using Atom = typename Atoms::value_type;
  using Monomials = std::map<Atoms, std::int64_t, Order>;

  explicit Polynomial(std::int64_t constant = 0) { add({}, constant); }
  static Polynomial of(Atom atom) {
    Polynomial alone;
    alone.add({atom}, 1);
    return alone;
  }

  /// Each product with its coefficient, which is not 0.
  const Monomials &monomials() const { return all; }
  bool isZero() const { return all.empty(); }
  std::int64_t constantPart() const {
    auto found = all.find(Atoms());
    return found == all.end() ? 0 : found->second;
  }
  /// Its value, if it has no atoms.
  std::optional<std::int64_t> constant() const {
    std::int64_t part = constantPart();
    return all.size() == (part ? 1 : 0) ? std::optional(part) : std::nullopt;
  }
  /// Each atom once, in the order of the monomials.
  Atoms atoms() const {
    Atoms found;
    for (const auto &[product, coefficient] : all)
      for (Atom atom : product)
        if (std::ranges::find(found, atom) == found.end())
          found.push_back(atom);
    return found;
  }

  bool operator==(const Polynomial &) const = default;

  Polynomial operator+(const Polynomial &other) const {
    Polynomial sum = *this;
    for (const auto &[product, coefficient] : other.all)
      sum.add(product, coefficient);
    return sum;
  }
  Polynomial operator*(const Polynomial &other) const {
    Polynomial result;
    for (const auto &[left, a] : all)
      for (const auto &[right, b] : other.all) {
        Atoms product;
        std::ranges::merge(left, right, std::back_inserter(product), Order());
        result.add(product, static_cast<std::uint64_t>(a) * b);
      }
    return result;
  }
  Polynomial operator-() const { return *this * Polynomial(-1); }
  Polynomial operator-(const Polynomial &other) const { return *this + -other; }

  /// A quotient and a rest, which is zero if `divisor` is a factor. What leads must be positive.
  std::pair<Polynomial, Polynomial> divide(const Polynomial &divisor) const {
    if (divisor.all.size() > 1)
      return divideLong(divisor);
    if (divisor.all.empty() || divisor.all.begin()->second < 1)
      return {Polynomial(), *this};
    const auto &[factors, scale] = *divisor.all.begin();
    Polynomial quotient, rest;
    for (const auto &[product, coefficient] : all) {
      Atoms others;
      std::ranges::set_difference(product, factors, std::back_inserter(others), Order());
      if (others.size() + factors.size() == product.size() && coefficient % scale == 0)
        quotient.add(others, coefficient / scale);
      else
        rest.add(product, coefficient);
    }
    return {quotient, rest};
  }

private:
  /// By the monomial of the highest degree.
  std::pair<Polynomial, Polynomial> divideLong(const Polynomial &divisor) const {
    const auto &[atoms, coefficient] = *std::ranges::max_element(
        divisor.all, {}, [](const auto &monomial) { return monomial.first.size(); });
    Polynomial leading, quotient, rest = *this;
    leading.add(atoms, coefficient);
    constexpr int mostRounds = 4;
    for (int round = 0; round < mostRounds; ++round) {
      Polynomial more = rest.divide(leading).first;
      quotient = quotient + more;
      rest = rest - more * divisor;
    }
    return {quotient, rest};
  }

  void add(const Atoms &product, std::uint64_t coefficient) {
    if (coefficient == 0)
      return;
    auto entry = all.try_emplace(product).first;
    entry->second = static_cast<std::int64_t>(entry->second + coefficient);
    if (entry->second == 0)
      all.erase(entry);
  }

  Monomials all;
};

} // namespace tilec
