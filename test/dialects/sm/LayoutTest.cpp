//===- LayoutTest.cpp - Properties of the layout algebra ------------------===//
#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"
#include "target/Target.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace tilec::sm {
namespace {

struct Sample {
  Coordinates shape;
  int numWarps;
  Layout layout;
};

/// Blocked and tensor-core layouts of random shapes, with their axes permuted.
std::vector<Sample> samples() {
  std::mt19937 random(7); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  auto upTo = [&](int most) { return static_cast<int>(random() % most) + 1; };
  std::vector<Sample> all;
  for (int i = 0; i < 90; ++i) {
    Sample sample;
    if (i % 4 == 0) {
      sample = {{upTo(260), upTo(140)}, warpsPerGroup * upTo(4)};
      WgmmaPlan plan(sample.shape[0], sample.shape[1], sample.numWarps);
      sample.layout = plan.accumulator();
    } else if (i % 4 == 1) {
      sample = {{upTo(4), upTo(100), upTo(70)}, upTo(12)};
      sample.layout = mmaAccumulator(sample.shape, sample.numWarps, upTo(2) == 1);
      if (upTo(2) == 1)
        sample.layout = lhsLayout(sample.layout, sample.shape, 2);
    } else {
      int rank = upTo(4);
      for (int axis = 0; axis < rank; ++axis)
        sample.shape.push_back(upTo(std::array{3000, 90, 20, 9}[rank - 1]));
      sample.numWarps = upTo(12);
      sample.layout =
          Layout::blocked(sample.shape, upTo(rank) - 1, 1 << (upTo(4) - 1), sample.numWarps);
    }
    int rank = sample.shape.size();
    std::rotate(sample.shape.rbegin(), sample.shape.rbegin() + 1, sample.shape.rend());
    sample.layout = sample.layout.mapAxes([&](int axis) { return (axis + 1) % rank; });
    all.push_back(sample);
  }
  return all;
}

/// Calls `visit` with each thread's number and the coordinates of each of its registers.
template <typename Visit>
void forEachPlace(const Layout &layout, size_t rank, Visit visit) {
  for (int64_t thread = 0; thread < countOf(layout.warps) * warpSize; ++thread) {
    Coordinates warp = coordinatesOf(layout.warps, thread / warpSize, rank);
    Coordinates lane = coordinatesOf(layout.lanes, thread % warpSize, rank);
    for (int64_t index = 0; index < layout.numRegisters(); ++index) {
      Coordinates at = coordinatesOf(layout.registers, index, rank);
      for (size_t axis = 0; axis < rank; ++axis) {
        // Adding is XOR, which is what lets addresses be split.
        ASSERT_EQ(at[axis] + lane[axis] + warp[axis], at[axis] ^ lane[axis] ^ warp[axis]);
        at[axis] += lane[axis] + warp[axis];
      }
      visit(thread, at);
    }
  }
}

int64_t flatten(const Layout &layout, const Coordinates &at) {
  int64_t index = 0;
  for (auto [axis, coordinate] : llvm::enumerate(at))
    index = index * layout.covered(axis) + coordinate;
  return index;
}

TEST(Layout, TheWorkedExample) {
  Layout layout{{{1, 1}, {0, 2}}, {{1, 2}, {0, 1}}, {}};
  EXPECT_EQ(coordinatesOf(layout.registers, 3, 2), (Coordinates{2, 1}));
  EXPECT_EQ(coordinatesOf(layout.lanes, 1, 2), (Coordinates{0, 2}));
  EXPECT_EQ(layout.registerAt({1, 0}), -1);
}

TEST(Layout, HoldsEveryElementEquallyOften) {
  for (const auto &[shape, numWarps, layout] : samples()) {
    ASSERT_EQ(countOf(layout.lanes), warpSize);
    ASSERT_EQ(countOf(layout.warps), numWarps);
    int64_t places = 1;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      ASSERT_GE(layout.covered(axis), extent);
      places *= layout.covered(axis);
    }
    std::vector<int> holders(places);
    forEachPlace(layout, shape.size(),
                 [&](int64_t, const Coordinates &at) { ++holders.at(flatten(layout, at)); });
    EXPECT_TRUE(llvm::all_equal(holders));
  }
}

TEST(Layout, FindsEachRegisterAndItsRun) {
  for (const auto &[shape, numWarps, layout] : samples())
    for (int64_t index = 0; index < layout.numRegisters(); ++index) {
      Coordinates at = coordinatesOf(layout.registers, index, shape.size());
      ASSERT_EQ(layout.registerAt(at), index);
      at[0] ^= layout.runAlong(0) - 1;
      ASSERT_GE(layout.registerAt(at), 0);
    }
}

TEST(Layout, ShufflesKeepEachWarpsElementsAndGiveTheRun) {
  int changed = 0;
  for (const auto &[shape, numWarps, layout] : samples()) {
    std::optional<Layout> shuffled = layout.withWarpRun(0, 1, 8);
    if (!shuffled || *shuffled == layout)
      continue;
    ++changed;
    EXPECT_TRUE(layout.shufflesTo(*shuffled) && shuffled->shufflesTo(layout));
    EXPECT_GE(shuffled->warpRunAlong(0, 1), 8);
    auto placesOf = [&](const Layout &each) {
      std::set<std::pair<int64_t, int64_t>> places;
      forEachPlace(each, shape.size(), [&](int64_t thread, const Coordinates &at) {
        places.emplace(thread / warpSize, flatten(layout, at));
      });
      return places;
    };
    ASSERT_EQ(placesOf(layout), placesOf(*shuffled));
  }
  EXPECT_GT(changed, 20);
}

TEST(Layout, SumsBecomeAnOperandOfBytesInTwoTrades) {
  Layout sums = WgmmaPlan(64, 64, 4).accumulator(), bytes = lhsLayout(sums, {64, 64}, 1);
  EXPECT_FALSE(sums.shufflesTo(bytes));
  EXPECT_EQ(sums.tradesTo(bytes), llvm::SmallVector<int>({1, 0}));
  EXPECT_FALSE(sums.tradesTo(Layout::blocked({64, 64}, 0, 1, 4)));
}

TEST(Layout, AReshapeKeepsEachElementInItsRegister) {
  auto elementsOf = [](const Layout &layout, size_t rank) {
    std::vector<int64_t> elements;
    forEachPlace(layout, rank,
                 [&](int64_t, const Coordinates &at) { elements.push_back(flatten(layout, at)); });
    return elements;
  };
  Layout sums = WgmmaPlan(192, 64, 12).accumulator();
  for (const Coordinates &to : {Coordinates{192, 8, 8}, {12288}, {3, 4096}, {24, 1, 2, 256}}) {
    Layout reshaped = sums.reshaped({192, 64}, to).value_or(Layout());
    EXPECT_EQ(elementsOf(reshaped, to.size()), elementsOf(sums, 2));
  }
  EXPECT_FALSE(sums.reshaped({192, 64}, {64, 192}));
  EXPECT_FALSE(sums.reshaped({190, 64}, {95, 128}));
}

TEST(Layout, AThreadKeepsTheRowsThatItReduces) {
  for (const auto &[shape, numWarps, layout] : samples()) {
    Layout rest = layout.withoutAxis(0);
    std::set<std::pair<int64_t, int64_t>> before, after;
    forEachPlace(layout, shape.size(), [&](int64_t thread, const Coordinates &at) {
      before.emplace(thread, flatten(rest, Coordinates(at.begin() + 1, at.end())));
    });
    forEachPlace(rest, shape.size() - 1, [&](int64_t thread, const Coordinates &at) {
      after.emplace(thread, flatten(rest, at));
    });
    ASSERT_EQ(before, after);
  }
}

} // namespace
} // namespace tilec::sm
