//===- Schedules.cpp - Proposes tile sizes --------------------------------===//
//
// With products, the outermost one's rows, columns and depth get the tiles that
// tensor cores like. Otherwise a budget of elements goes first to the axis that
// is contiguous in memory. Either way, tiles then shrink until they fit.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Materialiser.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/tiling/Tiling.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// What the registers of a block hold of one value, and of a row that is read only once.
constexpr int64_t largestTile = 128 * 256, longestRow = sm::longestRowInABlock;

/// The tiles for a row whose length is known only at launch. The longest suit vocabularies.
constexpr int64_t rowLengths[] = {32,   128,  256,  512,   768,   1024,  1536,  2048,
                                  3072, 4096, 8192, 16384, 32768, 53248, 65536, 131072};

class Proposer {
public:
  Proposer(Pool &pool, const Formula &formula, const sm::Target &target)
      : pool(pool), formula(formula), target(target), terms(formula.terms()), axes(formula.axes) {
    for (Term term : llvm::reverse(terms)) {
      if (term->binds() && !llvm::is_contained(axes, term->axis()))
        axes.push_back(term->axis());
      if (term->kind == Kind::Product)
        products.push_back(term);
    }
  }

  std::vector<Schedule> run() {
    if (axes.empty())
      return {{}};
    products.empty() ? proposeStreams() : proposeProducts();
    return std::move(schedules);
  }

private:
  using Wishes = SmallVector<std::pair<Term, int64_t>>;

  static int64_t knownExtent(Term axis) { return axis->extent()->integer().value_or(0); }
  /// A long row that is not whole vectors is skewed in its tile; see SkewRows.cpp.
  static int64_t roomFor(Term axis) {
    int64_t extent = knownExtent(axis);
    return extent > longestRow && extent % 8 ? llvm::alignTo(extent + sm::lineBytes, 4096) : extent;
  }
  static bool isSmall(Term axis) {
    return 0 < knownExtent(axis) && knownExtent(axis) <= smallExtent;
  }

  /// Those of `axes` that `term` varies along and `other` does not, innermost first.
  Terms axesOf(Term term, Term other = nullptr) const {
    return llvm::filter_to_vector<4>(llvm::reverse(axes), [&](Term axis) {
      return term->varies(axis) && !(other && other->varies(axis));
    });
  }

  int64_t sharedBytesOf(const Schedule &schedule) const {
    int64_t total = 0;
    DenseSet<Term> staged;
    for (Term product : products)
      for (Term operand : product->factors()) {
        bool inRegisters =
            operand == (*product)[1] && operand->products && takesTensorCores(product);
        bool hasRing = llvm::any_of(operand->free, [&](Term axis) {
          return !schedule.isWhole(axis) && formula.isSerial(axis);
        });
        int64_t elements = schedule.elements(operand->free);
        if (operand == (*product)[1]) // Tensor cores take at least 64 rows.
          elements = std::max(elements, 64 * schedule.tile(product->axis()));
        if (!inRegisters && staged.insert(operand).second)
          total += elements * std::max<int64_t>(bytesOf(operand), 2) * (hasRing ? 2 : 1);
      }
    return total;
  }

  /// The axis whose tile has to shrink next, or null.
  Term tooLarge(const Schedule &schedule) const {
    auto widest = [&](ArrayRef<Term> among) {
      // Halving a whole axis would add a loop, so that comes last.
      return *llvm::max_element(among, [&](Term a, Term b) {
        auto weight = [&](Term x) { return schedule.tile(x) * (schedule.isWhole(x) ? 1 : 8); };
        return std::pair(schedule.tile(a) > 1, weight(a) + formula.isSerial(a)) <
               std::pair(schedule.tile(b) > 1, weight(b) + formula.isSerial(b));
      });
    };
    for (Term term : terms) {
      // What is reduced fills its axis, even if it is the same all along it.
      Terms spanned(term->free);
      if (term->binds() && term->kind != Kind::Product && !term->varies(term->axis()))
        spanned.push_back(term->axis());
      if (schedule.elements(spanned) >
          std::max(largestTile / (term->type && bytesOf(term) > 4 && term->reads ? 2 : 1), heldRow))
        return widest(spanned);
    }
    constexpr int64_t otherBuffers = 24 * 1024;
    return sharedBytesOf(schedule) + otherBuffers > target.sharedBytes ? widest(axes) : nullptr;
  }

  void propose(const Wishes &wishes, Term whole = nullptr, Term split = nullptr) {
    Schedule schedule;
    auto grant = [&](Term axis, int64_t wish) {
      if (axis)
        schedule.tiles.insert({axis, knownExtent(axis) ? std::min(roomFor(axis), wish) : wish});
    };
    for (auto [axis, wish] : wishes)
      grant(axis, wish);
    for (Term axis : axes)
      if (formula.isSerial(axis) && !products.empty())
        grant(axis, isSmall(axis) ? smallExtent : 64);
    if (whole)
      schedule.assumedWhole.push_back(whole);
    while (Term axis = tooLarge(schedule)) {
      if (axis == whole)
        return;
      schedule.tiles[axis] = llvm::PowerOf2Ceil(schedule.tile(axis)) / 2;
    }
    if (split && !schedule.isWhole(split) && formula.scans(split) == !formula.passes(split))
      schedule.split = split;
    auto same = llvm::find_if(schedules, [&](const Schedule &other) {
      return llvm::equal(other.tiles, schedule.tiles) &&
             other.assumedWhole == schedule.assumedWhole;
    });
    if (same == schedules.end())
      schedules.push_back(schedule);
    else if (!same->split)
      same->split = schedule.split;
  }

  /// One product feeds the next, as in attention, so a program holds whole rows of the result.
  void proposeChain(Term rows, Term columns, Term depth, bool isFast) {
    bool isOpen = columns && !knownExtent(columns);
    auto each = [&](int64_t width, Term whole) {
      int64_t tall = !isFast ? 32 : width <= 64 && target.code.hasWgmma ? 192 : 128;
      int64_t deep = !isFast ? 32 : width <= 128 && target.code.hasWgmma ? 128 : 64;
      propose({{rows, tall}, {columns, width}, {depth, deep}}, whole);
      propose({{rows, std::min<int64_t>(tall, 64)}, {columns, width}, {depth, deep}}, whole, depth);
    };
    each(isOpen ? 128 : columns ? std::min(knownExtent(columns), smallExtent) : 1, nullptr);
    if (isOpen && formula.isSerial(columns))
      for (int64_t width : {64, 128})
        each(width, columns);
  }

  void proposeProducts() {
    Term outermost =
        *llvm::max_element(products, [](Term a, Term b) { return a->products < b->products; });
    Term left = (*outermost)[1], right = (*outermost)[2], depth = outermost->axis();
    Terms allRows = axesOf(left, right), allColumns = axesOf(right, left);
    llvm::erase(allRows, depth);
    llvm::erase(allColumns, depth);
    // The last axis may be short, as in decoding, and then the one before it makes the rows.
    bool isLong = !allRows.empty() && knownExtent(allRows[0]) >= 128;
    allRows.resize(std::clamp<size_t>(allRows.size(), 1, isLong ? 1 : 2));
    Term columns = allColumns.empty() ? nullptr : allColumns[0];
    bool isFast = llvm::all_of(products, takesTensorCores);
    // Accumulators share the registers, and so does whatever a reduction of their rows needs.
    bool reducesRows = columns && formula.isSerial(columns);
    int64_t widest = std::max<int64_t>(256 / llvm::PowerOf2Ceil(products.size() + reducesRows), 32);
    widest = reducesRows && isSmall(columns) ? smallExtent : widest;
    for (Term rows : allRows) {
      auto each = [&](int64_t tall, int64_t wide, int64_t deepBytes, Term split) {
        wide = reducesRows && isSmall(columns) ? smallExtent : std::min(wide, widest);
        propose({{rows, tall}, {columns, wide}, {depth, deepBytes / bytesOf(left)}}, nullptr,
                split);
      };
      if (outermost->products > 1) {
        proposeChain(rows, columns, depth, isFast);
      } else if (!isFast) {
        each(64, 64, 32 * bytesOf(left), depth);
        if (rows == allRows[0] && left->type.isF32())
          each(128, 256, 128, nullptr);
      } else {
        if (rows == allRows[0]) {
          each(128, 128, 128, products.size() == 1 ? depth : nullptr);
          // Past that, the tile of 64 rows fills the GPU as well, with half the partial results.
          if (target.code.hasWgmma)
            schedules.back().mostSplits = 7;
          if (target.code.hasWgmma)
            for (int64_t wide : {192, 256})
              each(128, wide, 128, nullptr);
          schedules.back().takesCopies = true;
        }
        each(64, products.size() == 1 ? 128 : 64,
             products.size() == 1 && target.code.hasWgmma ? 128 : 256, depth);
        if (target.code.hasWgmma)
          each(16, 128, 256, depth);
      }
    }
  }

  /// The axis along which `access` moves through memory most slowly, or null.
  Term contiguousAxisOf(Term access) {
    for (Term index : llvm::reverse(access->indices())) {
      for (auto [axis, step] : affineOf(pool, index).steps)
        if (step->integer() == 1)
          return axis;
      if (Terms moving = axesOf(index); !moving.empty())
        return moving[0];
    }
    return nullptr;
  }

  /// The axes of the largest terms, in the order in which they should get the budget.
  std::pair<Terms, bool> rankAxes() {
    Term largest = *llvm::max_element(terms, [](Term a, Term b) {
      return std::pair(a->free.size(), a->kind == Kind::Read) <
             std::pair(b->free.size(), b->kind == Kind::Read);
    });
    SetVector<Term> order;
    for (Kind kind : {Kind::Read, Kind::Write})
      for (Term term : terms)
        if (term->kind == kind &&
            llvm::all_of(largest->free, [&](Term a) { return term->varies(a); }))
          if (Term axis = contiguousAxisOf(term))
            order.insert(axis);
    bool transposes = order.size() > 1;
    for (bool serial : {true, false})
      for (Term axis : axesOf(largest))
        if (formula.isSerial(axis) == serial)
          order.insert(axis);
    if (order.empty())
      order.insert(axes.back());
    return {Terms(order.getArrayRef()), transposes};
  }

  void proposeStreams() {
    auto [order, transposes] = rankAxes();
    Term inner = order[0];
    const Term *reduced = llvm::find_if(order, [&](Term axis) { return formula.passes(axis); });
    const Term *scanned = llvm::find_if(order, [&](Term axis) { return formula.scans(axis); });
    auto each = [&](int64_t width, int64_t budget, Term whole, Term split) {
      Wishes wishes;
      for (Term axis : order) {
        int64_t wish =
            axis == inner ? width : std::max<int64_t>(llvm::bit_floor<uint64_t>(budget), 1);
        wishes.emplace_back(axis, wish);
        budget /= knownExtent(axis) ? std::min(knownExtent(axis), wish) : wish;
      }
      for (Term axis : axes)
        if (formula.isSerial(axis))
          wishes.emplace_back(axis, 128);
      propose(wishes, whole, split);
    };
    int64_t budget = reduced == order.end() && scanned == order.end() && !transposes ? 2048 : 4096;
    // A second pass along a row reads it again, unless one tile holds it.
    bool rereads = formula.passes(inner) + llvm::is_contained(formula.axes, inner) > 1;
    int64_t streams = llvm::count_if(
        terms, [&](Term term) { return term->kind == Kind::Read && term->varies(inner); });
    // A cluster can share a row that is only reduced.
    bool spreads = streams <= 2 && scanned == order.end();
    int64_t longest =
        streams > 2 ? longestRow / 2 : longestRow * (spreads ? target.code.maxCluster : 1);
    heldRow = rereads ? longest : 0;
    if (rereads && 0 < knownExtent(inner) && knownExtent(inner) <= std::min(longest, longestRow))
      return each(longestRow, 2048, nullptr, nullptr);

    SmallVector<int64_t> widths{256, budget, 16};
    if (order.size() == 1 || rereads ||
        (knownExtent(inner) && (reduced == order.begin() || reduced == order.end())))
      widths = {budget};
    else if (knownExtent(inner))
      widths = {128};
    if (transposes && !rereads)
      widths = {64};
    for (int64_t width : widths) {
      // Of several reduced axes, the outermost has the most to share out, unless it is short.
      auto outermost = llvm::find_if(
          llvm::reverse(order), [&](Term axis) { return formula.passes(axis) && !isSmall(axis); });
      Term split = outermost == order.rend() || width == 16 ? nullptr : *outermost;
      split = width == budget && formula.passes(inner) ? inner : split;
      each(width, budget, nullptr, scanned != order.end() && width != 16 ? *scanned : split);
    }
    if (rereads && !knownExtent(inner))
      for (int64_t width : rowLengths)
        if (width <= longest)
          each(width, 2048, inner, nullptr);
    if (knownExtent(inner) && knownExtent(inner) <= heldRow)
      each(longest, 2048, nullptr, nullptr);
  }

  Pool &pool;
  const Formula &formula;
  const sm::Target &target;
  std::vector<Term> terms;
  Terms axes; ///< The formula's, and then those that it binds, outermost first.
  Terms products;
  int64_t heldRow = 0; ///< The longest row that a program may hold, to read it only once.
  std::vector<Schedule> schedules;
};

} // namespace

std::vector<Schedule> schedulesOf(Pool &pool, const Formula &formula, const sm::Target &target) {
  return Proposer(pool, formula, target).run();
}

} // namespace tilec::fusion
