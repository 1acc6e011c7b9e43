//===- ProductTilings.cpp - Enumerates the tiles of a product -------------===//
//
// The main product's rows, columns and depth are each a set of axes, and either factor
// may give the rows. Each side gets a total that the tensor cores take, shared among
// its axes in a few ways. Those are sifted a side at a time, and the best combined.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Tilings.h"

#include "dialects/sm/WgmmaPlan.h"
#include "fusion/terms/Ragged.h"

#include <map>

#include "support/StableSort.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// The tiles of a product that is small enough to share a program with others of its batch.
constexpr int64_t mostBatched = 32 * 32, batches[] = {1, 4, 16};
/// A head of up to this size may stay whole in a product that feeds another.
constexpr int64_t longestWholes[] = {576, 0};
constexpr size_t keptOfEachTotal = 2, mostCombined = 5;

int64_t totalOf(ArrayRef<std::pair<Term, int64_t>> tiles) {
  return llvm::product_of(llvm::make_second_range(tiles));
}

} // namespace

/// Each tiling has its innermost axis first.
std::vector<Tiler::Tiles> Tiler::tilingsOf(const Terms &side, ArrayRef<int64_t> totals) const {
  auto coverOf = [&](Term axis) -> int64_t {
    return llvm::PowerOf2Ceil(std::min(measure.extentOf(axis), int64_t{1} << 20));
  };
  std::vector<Tiles> all;
  auto add = [&](Tiles tiles) {
    llvm::erase_if(tiles, [](auto each) { return each.second == 1; });
    if (!llvm::is_contained(all, tiles))
      all.push_back(tiles);
  };
  for (Term inner : side) {
    int64_t extent = measure.extentOf(inner), before = 0;
    for (int64_t total : totals) {
      if (before < extent || total == coverOf(inner))
        add({{inner, total}});
      if (int64_t snug = llvm::alignTo(extent, 16); before < snug && snug < total)
        add({{inner, snug}});
      before = total;
      if (!llvm::isPowerOf2_64(total) || extent == 1)
        continue;
      // A narrower tile is worth a look only if it has less padding.
      uint64_t padded = UINT64_MAX;
      for (int64_t width = std::min(coverOf(inner), total / 2);
           width >= std::min<int64_t>(extent, 8) && width > 1; width /= 2) {
        if (llvm::alignTo(extent, width) >= std::exchange(padded, llvm::alignTo(extent, width)))
          continue;
        for (Term second : side) {
          Tiles tiles{{inner, width}};
          for (Term axis : llvm::concat<const Term>(ArrayRef(second), side))
            if (!llvm::is_contained(llvm::make_first_range(tiles), axis))
              tiles.emplace_back(axis, std::min(coverOf(axis), total / totalOf(tiles)));
          if (totalOf(tiles) == total || total == totals[0])
            add(tiles);
        }
      }
    }
  }
  if (all.empty())
    all.emplace_back();
  return all;
}

double Tiler::offerProduct(const Chosen &chosen, const Terms &batch, const Terms &others) {
  Schedule schedule;
  for (auto [tiles, side] :
       llvm::zip(chosen, std::array{&schedule.rows, &schedule.columns, &schedule.depth}))
    for (auto [axis, tile] : tiles)
      side->insert(side->begin(), axis);
  // The grid's first two axes go in stripes, so they are one of each side.
  for (size_t place = 0; place < axes.size(); ++place)
    for (const Tiles &tiles : chosen)
      if (place < tiles.size())
        schedule.tiles.push_back(tiles[place]);
  // A mask would keep a depth of several axes from being one box.
  for (auto [axis, tile] : ArrayRef(chosen[2]).drop_front(!chosen[2].empty()))
    if (schedule.isPartial(axis) && !isRagged(axis) && measure.extentOf(axis) % tile == 0)
      schedule.assumedEven.emplace_back(axis->extent(), tile);
  double best = HUGE_VAL;
  bool isSmall = !batch.empty() && totalOf(chosen[0]) * totalOf(chosen[1]) <= mostBatched;
  for (int64_t together : ArrayRef(batches).take_front(isSmall ? 3 : 1))
    for (int64_t most : ArrayRef(longestWholes).take_front(others.empty() ? 1 : 2)) {
      Schedule full = schedule;
      if (together > 1)
        full.tiles.emplace_back(batch[0], together);
      for (Term axis : others)
        if (int64_t extent = measure.extentOf(axis); 8 < extent && extent <= most)
          full.tiles.emplace_back(axis, llvm::alignTo(extent, 16));
      fill(full, others, 128 * 128, 64);
      best = std::min(best, offer(full));
    }
  return best;
}

void Tiler::tileProduct(const Nest &nest, Term left, Term right) {
  auto among = [&](auto isWanted) {
    return llvm::filter_to_vector<4>(
        axes, [&](Term a) { return isWanted(a) && !llvm::is_contained(rounds, a); });
  };
  auto isDepth = [&](Term axis) { return llvm::is_contained(nest.axes, axis); };
  auto ownOf = [&](Term one, Term other) {
    return among([&](Term a) { return one->varies(a) && !other->varies(a) && !isDepth(a); });
  };
  Terms rows = ownOf(left, right), columns = ownOf(right, left);
  // The blocks that each add a share to a sum are programs of their own.
  for (Term share : formula.shares())
    llvm::erase_if(rows, [&](Term axis) { return share->varies(axis); });
  Terms batch = among([&](Term a) { return left->varies(a) && right->varies(a) && !isDepth(a); });
  Terms others = among([&](Term a) { return !nest.top->varies(a) && !isDepth(a); });
  bool isFast = takesTensorCores(nest.core), isWide = isFast && target.code.hasWgmma;
  int64_t bytes = bytesOf(left);

  using Totals = SmallVector<int64_t>;
  Totals tall = isWide ? Totals{64, 128, 192, 256} : Totals{16, 32, 64, 128};
  if (isWide && measure.elements(rows) <= 32)
    tall.insert(tall.begin(), {16, 32});
  Totals wide =
      isWide ? Totals{16, 32, 64, 96, 128, 160, 192, 256, 512} : Totals{16, 32, 64, 128, 256};
  if (isWide && nest.core->products > 1)
    wide.insert(wide.end() - 1, longestWholes[0] / 2);
  Totals deep{32 / bytes, 64 / bytes, 128 / bytes, 256 / bytes};
  if (measure.elements(nest.axes) <= 256 && nest.core->products > 1)
    deep.push_back(std::max<int64_t>(256, 512 / bytes));
  // Packed weights fill no more of a ring at twice the depth, and a thin product's iteration is
  // short.
  else if (isWide && !loadedBy(left) && !left->products && measure.elements(columns) <= 32)
    deep.push_back(512 / bytes);
  std::array<std::vector<Tiles>, 3> sides{tilingsOf(rows, tall), tilingsOf(columns, wide),
                                          tilingsOf(among(isDepth), deep)};

  // A share is added to memory as one matrix, whose rows are the depth here.
  if (!formula.shares().empty())
    sides[2] = tilingsOf(
        {*llvm::max_element(
            nest.axes, [&](Term a, Term b) { return measure.extentOf(a) < measure.extentOf(b); })},
        deep);
  // Each side is first tried against tiles of a middling size on the others. Each tile of columns
  // repeats any product that feeds this one, so there they start wide.
  Chosen best;
  int64_t wideEnough = isWide && nest.core->products > 1 ? 256 : 64;
  for (auto [tiles, side, total] :
       llvm::zip(best, sides, std::array<int64_t, 3>{128, wideEnough, 128 / bytes}))
    tiles = *llvm::min_element(side, [&](const Tiles &a, const Tiles &b) {
      return std::abs(totalOf(a) - total) < std::abs(totalOf(b) - total);
    });
  auto sift = [&](int which) {
    std::multimap<double, Tiles> judged;
    for (const Tiles &tiles : sides[which]) {
      best[which] = tiles;
      judged.emplace(offerProduct(best, batch, others), tiles);
    }
    sides[which].clear();
    DenseMap<int64_t, size_t> kept;
    for (const auto &[cycles, tiles] : judged)
      if (kept[totalOf(tiles)]++ < keptOfEachTotal)
        sides[which].push_back(tiles);
    best[which] = sides[which][0];
  };
  // Small tiles favour a depth that leaves large ones too few stages, so the usual one goes first.
  auto isUsual = [usual = totalOf(best[2])](const Tiles &each) { return totalOf(each) == usual; };
  sift(2);
  stableSort(sides[2], [&](const Tiles &a, const Tiles &b) { return isUsual(a) > isUsual(b); });
  size_t depths = llvm::count_if(sides[2], isUsual) + 1;
  best[2] = sides[2][0];
  // The widest fit only with fewer rows, but then repeat least.
  if (isWide && nest.core->products > 1 && measure.elements(columns) > wideEnough)
    for (const Tiles &a : sides[0])
      for (const Tiles &b : sides[1])
        if (totalOf(a) == sm::wgmmaRows && totalOf(b) > wideEnough)
          offerProduct({a, b, best[2]}, batch, others);
  llvm::for_each(std::array{1, 0}, sift);
  double least = HUGE_VAL;
  for (const Tiles &a : ArrayRef(sides[0]).take_front(mostCombined))
    for (const Tiles &b : ArrayRef(sides[1]).take_front(mostCombined))
      for (const Tiles &c : ArrayRef(sides[2]).take_front(depths))
        if (double cycles = offerProduct({a, b, c}, batch, others); cycles < least) {
          least = cycles;
          best = {a, b, c};
        }
  llvm::for_each(std::array{1, 0, 2}, sift);
}

void Tiler::tileProducts() {
  Terms shares = formula.shares();
  auto weightOf = [&](const Nest &nest) {
    return std::tuple(nest.core->kind == Kind::Product, !llvm::is_contained(shares, nest.core),
                      nest.core->products,
                      measure.elements(nest.top->free) * measure.elements(nest.axes));
  };
  const Nest &main = *llvm::max_element(
      nests.all, [&](const Nest &a, const Nest &b) { return weightOf(a) < weightOf(b); });
  Term a = (*main.core)[1], b = (*main.core)[2];
  // What another product gives is already in the layout of a left operand.
  if (a->products || !b->products)
    tileProduct(main, a, b);
  if (b->products || !a->products)
    tileProduct(main, b, a);
}

} // namespace tilec::fusion
