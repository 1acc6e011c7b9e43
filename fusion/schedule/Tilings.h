//===- Tilings.h - Enumerates the schedules of a formula ------------------===//
#pragma once

#include "fusion/schedule/Reach.h"
#include "fusion/schedule/Schedule.h"

namespace tilec::fusion {

/// Takes a schedule, and gives its cycles, split if that is faster; or infinity if it does not fit.
using Judge = llvm::function_ref<double(const Schedule &)>;

/// What both kinds of enumeration know of a formula.
class Tiler {
public:
  Tiler(Pool &pool, const Formula &formula, Measure &measure, const sm::Target &target,
        Judge judge);

  /// Offers `judge` every schedule that is worth a look.
  void run();

private:
  using Tiles = llvm::SmallVector<std::pair<Term, int64_t>, 4>;

  using Chosen = std::array<Tiles, 3>; ///< For the rows, the columns and the depth.

  // Tilings.cpp
  /// The least tile that holds all of `axis`, of those that are worth compiling.
  int64_t wholeTileOf(Term axis) const;
  /// Gives each of `order` that has no tile as large a one as keeps every value within `budget`.
  void fill(Schedule &schedule, llvm::ArrayRef<Term> order, int64_t budget, int64_t most) const;
  /// Puts the grid in order, and assumes that what fits a tile at the sample always does.
  double offer(Schedule schedule);
  void tileStreams();
  void tileStreams(const Schedule &held);

  // ProductTilings.cpp
  std::vector<Tiles> tilingsOf(const Terms &side, llvm::ArrayRef<int64_t> totals) const;
  double offerProduct(const Chosen &chosen, const Terms &batch, const Terms &others);
  void tileProducts();
  void tileProduct(const Nest &nest, Term left, Term right);

  const Formula &formula;
  Measure &measure;
  const sm::Target &target;
  Judge judge;
  Nests nests;
  std::vector<Reach> reaches; ///< Largest first.
  Terms axes;                 ///< All of them, by how they move through the largest accesses.
  std::vector<Terms> shapes;
  Terms rounds; ///< Of loops whose lengths differ.
};

} // namespace tilec::fusion
