//===- Formula.h - What one kernel does -----------------------------------===//
#pragma once

#include "fusion/terms/Pool.h"

#include <set>

namespace tilec::fusion {

struct Formula {
  Formula() = default;
  explicit Formula(Terms effects);

  std::vector<Term> terms() const { return termsIn(effects); }
  /// How many times its reductions run along `axis`, one after another.
  int passes(Term axis) const;
  bool scans(Term axis) const;
  bool hasProducts() const;
  /// Whether a product sums another's results, which are first reduced along the same axis.
  bool hasScores() const;
  Terms abreast() const { return llvm::filter_to_vector<4>(axes, std::mem_fn(&Node::isAbreast)); }
  /// The values of the writes that accumulate.
  Terms shares() const;
  /// Whether only some of its effects vary along `axis`.
  bool isPrivate(Term axis) const;
  /// Whether one program must see all of `axis`, or all of its split.
  bool isSerial(Term axis) const {
    return axis->part() || passes(axis) || scans(axis) || (isPrivate(axis) && !axis->isAbreast());
  }

  Terms axes;    ///< Those that its effects vary along, outermost first.
  Terms effects; ///< No one of them reads what another writes.
  /// What the passes did, for `tilec explain`.
  std::set<std::string> notes;
};

/// Whether some element may be read after another value of the axes has overwritten it.
/// A few short axes are taken to be whole, so a schedule must also ask `racesInLoops`.
bool races(Pool &pool, const Formula &formula);
/// Whether that may happen because it loops along the serial axes that are not whole.
bool racesInLoops(const Pool &pool, const Formula &formula, llvm::function_ref<bool(Term)> isWhole);

/// Reductions of one kind that hold just each other, and so are one reduction over several axes:
///
///   sum(r, sum(s, product(c, x[p + r, q + s, c], w[k, r, s, c])))
struct Nest {
  Terms axes; ///< Outermost first.
  Term top, core;
  /// Of a product that is only added to other products, along other axes: their sum, from which its
  /// own may go on in the same registers.
  Term start = nullptr;
};

/// Whether `sum` adds a product, its operand `side`, to other products of the same shape.
bool addsProducts(Term sum, int side);

/// Each term that binds belongs to one nest, which may have no other.
class Nests {
public:
  explicit Nests(const Formula &formula);

  const Nest &of(Term member) const { return all[places.at(member)]; }

  std::vector<Nest> all; ///< Operands first.

private:
  llvm::DenseMap<Term, size_t> places;
};

} // namespace tilec::fusion
