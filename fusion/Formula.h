//===- Formula.h - One kernel, before and after it has tiles --------------===//
#pragma once

#include "fusion/terms/Pool.h"

#include <set>

namespace tilec::fusion {

struct Formula {
  Terms axes;    ///< Those that its effects vary along, outermost first.
  Terms effects; ///< No one of them reads what another writes.
  /// What the passes did, for `tilec explain`.
  std::set<std::string> notes = {};

  std::vector<Term> terms() const { return termsIn(effects); }
  /// How many times its reductions run along `axis`, one after another.
  int passes(Term axis) const {
    int most = 0;
    for (Term effect : effects)
      most = std::max(most, effect->passes(axis));
    return most;
  }
  bool scans(Term axis) const {
    return llvm::any_of(terms(),
                        [&](Term t) { return t->kind == Kind::Scan && t->axis() == axis; });
  }
  /// Whether one program must see all of `axis`.
  bool isSerial(Term axis) const { return passes(axis) || scans(axis); }
};

/// How a formula's axes are divided into tiles. Any schedule gives the right result. An axis is
/// whole, or else a loop if it is serial, or else shared out among the programs.
struct Schedule {
  llvm::MapVector<Term, int64_t> tiles; ///< The first of them changes fastest in the grid.
  Terms assumedWhole;   ///< The schedule applies only where these fit one tile, and are not empty.
  Term split = nullptr; ///< A serial axis that could be split among programs, if the grid is small.
  int64_t mostSplits = 0; ///< If not 0, a grid that would need more is left to another schedule.
  bool takesCopies =
      false; ///< Whether it is also worth a candidate that aligns its operands first.
  /// A scanned axis that is split with look-back, and a view of the zeros in which programs meet.
  Term lookBackAxis = nullptr;
  int flags = 0;

  int64_t tile(Term axis) const { return std::max<int64_t>(tiles.lookup(axis), 1); }
  bool isWhole(Term axis) const {
    int64_t extent = axis->extent()->integer().value_or(0);
    return !axis->part() &&
           ((0 < extent && extent <= tile(axis)) || llvm::is_contained(assumedWhole, axis));
  }
  /// Whether a tile may reach past the end of `axis`.
  bool isPartial(Term axis) const {
    return axis->extent()->integer().value_or(1) % tile(axis) != 0;
  }
  int64_t elements(llvm::ArrayRef<Term> axes) const {
    return llvm::product_of(llvm::map_range(axes, [&](Term axis) { return tile(axis); }));
  }
  Term blocks(Pool &pool, Term axis) const {
    return isWhole(axis) ? pool.integer(1) : pool.ceilDiv(axis->extent(), pool.integer(tile(axis)));
  }
  /// The axes of the grid, fastest first.
  Terms grid(const Formula &formula) const {
    Terms axes(lookBackAxis != nullptr, lookBackAxis);
    for (Term axis : llvm::concat<const Term>(llvm::to_vector(llvm::make_first_range(tiles)),
                                              llvm::to_vector(llvm::reverse(formula.axes))))
      if (llvm::is_contained(formula.axes, axis) && !llvm::is_contained(axes, axis) &&
          !isWhole(axis) && !formula.isSerial(axis))
        axes.push_back(axis);
    return axes;
  }
  Term programs(Pool &pool, const Formula &formula) const {
    Term count = pool.integer(1);
    for (Term axis : grid(formula))
      count = pool.multiply(count, blocks(pool, axis));
    return count;
  }
};

} // namespace tilec::fusion
