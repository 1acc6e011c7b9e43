//===- LimitsTest.cpp - Old drivers, and GPUs that lack something ---------===//
#include "test/api/Fixture.h"
#include "test/runtime/cuda/MockDriver.h"

namespace tilec::test {
namespace {

struct Limits : testing::Test {
  ~Limits() override { mock = {}; }

  tile::Result<void> run(std::string_view text) {
    return tile::Module::fromSource(text).value().entry().value()(on.stream, on.x, on.y);
  }
  static std::string compiled(std::string_view text, const tile::Options &options = {}) {
    return tile::Module::fromSource(text, options).value().emit().value();
  }

  MockState &mock = mockState() = {};
  Arguments on{"cuda"};
};

TEST_F(Limits, AClusterShrinksToWhatTheGpuHasRoomFor) {
  for (auto [room, blocks] : {std::pair(8, 8u), {7, 4u}, {1, 1u}}) {
    mock.largestCluster = room;
    centerLongRow(on.stream, on.device).value();
    EXPECT_EQ(mock.launchCluster, blocks);
  }
}

TEST_F(Limits, ACompiledClusterThatIsTooLargeNamesTheHint) {
  mock.largestCluster = 7;
  EXPECT_THAT(centerLongRow(on.stream, on.device, compiled(longRowSource)),
              FailsWith(TILE_ERROR_DEVICE, "has room for 7; compile it with `--hint cluster=4`"));
  centerLongRow(on.stream, on.device, compiled(longRowSource, {.hints = {{"cluster", 4}}})).value();
}

TEST_F(Limits, OnlyClustersAndLongParametersNeedCuda121) {
  mock.version = 12000;
  run(withScalars(400)).value();
  EXPECT_THAT(mock.ptx, HasSubstr(".version 8.0"));
  auto tooOld = FailsWith(TILE_ERROR_DEVICE, "needs that of CUDA 12.1; update it to 530");
  EXPECT_THAT(run(withScalars(600)), tooOld);
  EXPECT_THAT(run(compiled(withScalars(600), {.arch = "sm_80"})), tooOld);
  EXPECT_THAT(centerLongRow(on.stream, on.device), tooOld);
  mock.version = 12010;
  run(withScalars(600)).value();
  EXPECT_THAT(mock.ptx, HasSubstr(".version 8.1"));
  EXPECT_THAT(on.result(), doubled);
}

TEST_F(Limits, RefusesMoreParametersThanALaunchHolds) {
  EXPECT_THAT(run(withScalars(4100)), FailsWith(TILE_ERROR_PROGRAM, "but a launch holds 32764"));
}

TEST_F(Limits, AGraphTakesDependentLaunchesFromCuda123) {
  for (int version : {12020, 12030}) {
    mock.version = version;
    tile::Entry entry = scale();
    entry(on.stream, on.x, on.y).value();
    EXPECT_TRUE(mock.launchedAsDependent);
    on.stream.capture([&] { return entry(on.stream, on.x, on.y); }).value();
    EXPECT_EQ(mock.launchedAsDependent, version == 12030);
  }
}

TEST_F(Limits, AFuncRunsWithoutMemoryPools) {
  // No other test borrows from this GPU.
  Arguments bare("cuda:4");
  mock = {.lacksPools = true};
  tile::Entry func = twice();
  auto call = [&] { return func(bare.stream, bare.x, 0.5, bare.y); };
  call().value();
  EXPECT_THAT(bare.result(), doubled);
  EXPECT_EQ(mock.allocations, 0);
  EXPECT_THAT(bare.stream.capture(call), FailsWith(TILE_ERROR_ARGUMENT, "has no memory pools"));
}

} // namespace
} // namespace tilec::test
