//===- BatchesTest.cpp - Which launches may run together ------------------===//
#include "runtime/core/Batches.h"

#include "test/runtime/core/Plans.h"

namespace tilec::test {
namespace {

/// Each launch reads one tensor, and writes another.
std::vector<int> batchesOf(const std::vector<std::pair<int, int>> &moves, bool areApart = true) {
  core::Batches batches(areApart);
  std::vector<int> numbers;
  numbers.reserve(moves.size());
  for (auto [from, to] : moves)
    numbers.push_back(batches.add(move(Copy, from, to), moveKernel("copy")));
  return numbers;
}

using testing::ElementsAre;

TEST(Batches, ReadersOfOneTensorShareABatch) {
  EXPECT_THAT(batchesOf({{X, A}, {X, B}, {X, C}}), ElementsAre(1, 1, 1));
}

TEST(Batches, AWriteWaitsForReadsAndWritesAndAReadForWrites) {
  EXPECT_THAT(batchesOf({{X, A}, {A, B}}), ElementsAre(1, 2));
  EXPECT_THAT(batchesOf({{A, B}, {X, A}}), ElementsAre(1, 2));
  EXPECT_THAT(batchesOf({{X, A}, {B, A}}), ElementsAre(1, 2));
}

TEST(Batches, ALaunchMeetsAllOfTheLastBatchAndNoEarlierOne) {
  EXPECT_THAT(batchesOf({{X, A}, {X, B}, {A, C}, {B, Result}}), ElementsAre(1, 1, 2, 2));
}

TEST(Batches, ArgumentsThatOverlapKeepEveryLaunchApart) {
  EXPECT_THAT(batchesOf({{X, A}, {X, B}}, /*areApart=*/false), ElementsAre(1, 2));
}

} // namespace
} // namespace tilec::test
