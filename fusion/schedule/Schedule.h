//===- Schedule.h - How a formula is divided into tiles -------------------===//
#pragma once

#include "fusion/terms/Formula.h"

namespace tilec::fusion {

/// Outside this range of its axis, a pass adds nothing.
struct Bounds {
  Term low, high;
  Term growsWith = nullptr; ///< A tiled axis whose later tiles have a larger `high`.

  bool operator==(const Bounds &) const = default;
};
/// By axis, and by how many passes along it come before.
using LoopBounds = llvm::SmallDenseMap<std::pair<Term, int>, Bounds, 1>;

/// An axis is whole, or else a loop if it is serial, or else shared out among the programs. Any
/// schedule gives the right result, unless `Workload::isRight` says otherwise.
struct Schedule {
  /// The first of them changes fastest in the grid. Any other axis has a tile of 1.
  llvm::SmallVector<std::pair<Term, int64_t>, 6> tiles;
  /// The tiled axes that make up each side of the main product, outermost first.
  Terms rows, columns, depth;
  Terms assumedWhole; ///< The schedule applies only where these fit one tile, and are not empty.
  /// And where each of these extents is a multiple of its tile, which then needs no mask.
  llvm::SmallVector<std::pair<Term, int64_t>, 1> assumedEven;
  /// A scanned axis that is split with look-back, and a view of the zeros in which programs meet.
  Term lookBackAxis = nullptr;
  int flags = 0;
  /// If rounds have unlike numbers of splits: which one a program has, and of how many.
  Term splitPlace = nullptr, splitCount = nullptr;
  LoopBounds surveyed; ///< What an earlier kernel has found out of a mask.

  int64_t tile(Term axis) const {
    for (auto [each, size] : tiles)
      if (each == axis)
        return size;
    return 1;
  }
  bool has(Term axis) const { return llvm::is_contained(llvm::make_first_range(tiles), axis); }
  bool isWhole(Term axis) const;
  /// Whether a tile may reach past the end of `axis`.
  bool isPartial(Term axis) const {
    return axis->extent()->integer().value_or(1) % tile(axis) != 0 &&
           !llvm::is_contained(assumedEven, std::pair(axis->extent(), tile(axis)));
  }
  bool assumes() const { return !assumedWhole.empty() || !assumedEven.empty(); }
  int64_t elements(llvm::ArrayRef<Term> axes) const {
    return llvm::product_of(llvm::map_range(axes, [&](Term axis) { return tile(axis); }));
  }
  /// Whether a product takes its second factor as its left operand.
  bool swaps(Term product) const;
  /// Those of `axes` that are not whole.
  Terms loopsAmong(llvm::ArrayRef<Term> axes) const;
  /// Whether the loop of `nest` goes on from its `start`.
  bool goesOn(const Nest &nest) const { return nest.start && !loopsAmong(nest.axes).empty(); }
  /// The axes of the grid, fastest first. One of those that are abreast stands for all.
  Terms grid(const Formula &formula) const;
  /// A reduction in whose loop `write` can accumulate, or null.
  const Nest *hostOf(Term write, const Formula &formula, const Nests &nests) const;
  /// How many tiles cover `axes`.
  Term blocks(Pool &pool, llvm::ArrayRef<Term> axes) const;

  bool operator==(const Schedule &) const = default;
};

} // namespace tilec::fusion
