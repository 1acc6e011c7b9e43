//===- OverlapTest.cpp - Whether views share memory -----------------------===//
#include "runtime/core/Overlap.h"
#include "test/runtime/core/Signatures.h"

#include <random>
#include <set>

namespace tilec::test {
namespace {

using core::Sharing;

/// The address of every byte of every element.
std::multiset<driver::Address> bytesIn(const Tensor &tensor) {
  std::vector<driver::Address> starts{tensor.data};
  for (int axis = 0; axis < tensor.rank(); ++axis)
    for (driver::Address start : std::exchange(starts, {}))
      for (std::int64_t i = 0; i < tensor.shape[axis]; ++i)
        starts.push_back(start + i * tensor.strides[axis] * bytesOf(tensor.type));
  std::multiset<driver::Address> bytes;
  for (driver::Address start : starts)
    for (int i = 0; i < bytesOf(tensor.type); ++i)
      bytes.insert(start + i);
  return bytes;
}

TEST(Overlap, AgreesWithCountingEveryByte) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): runs should agree.
  auto pick = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  auto any = [&] {
    ElementType type = std::array{ElementType::I8, ElementType::F16, ElementType::F32}[pick(0, 2)];
    Tensor tensor = view(base + bytesOf(type) * pick(0, 12), {}, {}, type);
    for (int rank = pick(0, 3); rank > 0; --rank) {
      tensor.shape.push_back(pick(0, 4));
      tensor.strides.push_back(pick(-12, 12));
    }
    return tensor;
  };
  for (int round = 0; round < 5000; ++round) {
    Tensor a = any(), b = any();
    std::multiset<driver::Address> first = bytesIn(a), second = bytesIn(b);
    bool shared = std::ranges::any_of(first, [&](auto at) { return second.contains(at); });
    bool repeats = std::ranges::adjacent_find(first) != first.end();
    ASSERT_EQ(sharing(a, b), shared ? Sharing::Yes : Sharing::No) << round;
    ASSERT_EQ(sharingWithItself(a), repeats ? Sharing::Yes : Sharing::No) << round;
  }
}

TEST(Overlap, DecidesLargeInterleavedViews) {
  Tensor left = view(base, {1 << 20, 4096}, {8192, 1}), right = left;
  right.data += 4 * 4096;
  EXPECT_EQ(sharing(left, right), Sharing::No);
  right.data -= 4;
  EXPECT_EQ(sharing(left, right), Sharing::Yes);
  EXPECT_EQ(sharing(view(base, {1 << 30}, {2}), view(base + 4, {1 << 30}, {2})), Sharing::No);
}

TEST(Overlap, AgreesWithCountingAlongLongAxes) {
  std::mt19937 random(2); // NOLINT(bugprone-random-generator-seed): runs should agree.
  auto pick = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  auto any = [&] {
    return view(base + pick(0, 200), {pick(1, 30), pick(1, 4)}, {6 * pick(-6, 6), pick(-9, 9)},
                ElementType::I8);
  };
  for (int round = 0; round < 3000; ++round) {
    Tensor a = any(), b = any();
    std::multiset<driver::Address> second = bytesIn(b);
    bool shared = std::ranges::any_of(bytesIn(a), [&](auto at) { return second.contains(at); });
    ASSERT_EQ(sharing(a, b), shared ? Sharing::Yes : Sharing::No) << round;
  }
}

TEST(Overlap, DecidesLargeSlicesWithDifferentSteps) {
  EXPECT_EQ(sharing(view(base, {1 << 30}, {2}), view(base + 4, {1 << 29}, {4})), Sharing::No);
  // t[::2, 0::2, 0] and t[::3, 1::2, 0], where t is [3 << 24, 5, 2].
  Tensor even = view(base, {3 << 23, 3}, {20, 4}), odd = view(base + 8, {1 << 24, 2}, {30, 4});
  EXPECT_EQ(sharing(even, odd), Sharing::No);
  odd.shape[1] = 3;
  EXPECT_EQ(sharing(even, odd), Sharing::Yes);
}

TEST(Overlap, RefusesWhatItCannotRuleOut) {
  // These strides have no pattern to cut the search short.
  Tensor tangle = view(base, {}, {}, ElementType::I8);
  std::mt19937_64 random(3); // NOLINT(bugprone-random-generator-seed): runs should agree.
  for (int axis = 0; axis < 6; ++axis) {
    tangle.shape.push_back(40);
    tangle.strides.push_back(std::int64_t(random() >> 17));
  }
  ASSERT_EQ(sharingWithItself(tangle), Sharing::Unknown);
  Signature signature = scale();
  const Argument &x = signature.arguments[0], &y = signature.arguments[1];
  EXPECT_THAT(messageOf(core::checkOverlap(signature, {{{&y, &tangle}}})),
              HasSubstr("may put several elements at one address; pass a contiguous tensor"));
  Tensor middle = view(tangle.span().second / 2, {40}, {1 << 30}, ElementType::I8);
  EXPECT_THAT(messageOf(core::checkOverlap(signature, {{{&x, &tangle}, {&y, &middle}}})),
              HasSubstr("may overlap `x` without being the same view; pass a copy"));
}

} // namespace
} // namespace tilec::test
