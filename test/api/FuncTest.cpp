//===- FuncTest.cpp - Funcs through tile.hpp ------------------------------===//
#include "test/api/Fixture.h"

#include <thread>

namespace tilec::test {
namespace {

tile::Entry entryOf(std::string_view source) {
  return tile::Module::fromSource(source).value().entry().value();
}

std::vector<float> contentsOf(const tile::Array &array, std::size_t count) {
  std::vector<float> values(count);
  array.buffer.read(values.data(), 4 * count).value();
  return values;
}

struct Func : testing::TestWithParam<const char *>, Arguments {
  Func() : Arguments(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Api, Func, testing::Values("interp", "sim"));

TEST_P(Func, TakesItsResultAfterItsArguments) {
  tile::Entry entry = twice();
  std::vector<TileArgumentInfo> infos = entry.arguments();
  ASSERT_EQ(infos.size(), 3u);
  EXPECT_STREQ(infos[2].name, "result");
  EXPECT_TRUE(infos[2].isResult && infos[2].role == TILE_ROLE_OUT && !infos[0].isResult);
  entry(stream, x, std::nullopt, y).value();
  EXPECT_THAT(result(), doubled);
  EXPECT_THAT(entry(stream, x), FailsWith(TILE_ERROR_ARGUMENT, "`result` is missing"));
}

TEST_P(Func, RunAllocatesWhatIsLeftOut) {
  tile::Entry entry = entryOf(R"(
func sums(x: f32[M, N], start: f32 = 0.0) -> (f32[M], f32[]):
    return sum(x, axis=1) + start, max(x)
)");
  std::vector<tile::Array> results = entry.run(stream, x).value();
  ASSERT_EQ(results.size(), 2u);
  EXPECT_THAT(results[0].shape, ElementsAre(2));
  EXPECT_THAT(contentsOf(results[0], 2), ElementsAre(6, 22));
  EXPECT_THAT(contentsOf(results[1], 1), ElementsAre(7));
  EXPECT_THAT(contentsOf(entry.run(stream, tile::Arguments{x, 1}).value()[0], 2),
              ElementsAre(7, 23));
  tile::Array once = twice().run(stream, x).value().at(0);
  EXPECT_THAT(contentsOf(scale().run(stream, once, std::nullopt, 1).value().at(0), 8), doubled);
  EXPECT_THAT(entry.run(stream), FailsWith(TILE_ERROR_ARGUMENT, "`x` is missing"));
}

TEST_P(Func, HasAForwardAndABackwardPass) {
  tile::Module module = tile::Module::fromSource(R"(
func squared(x: f32[M, N]) -> f32[M]:
    return sum(x, axis=1) ** 2
)",
                                                 {.grad = 1})
                            .value();
  EXPECT_THAT(module.entryNames(), ElementsAre("squared", "squared_forward", "squared_backward"));
  std::vector<tile::Array> kept = module.entry("squared_forward").value().run(stream, x).value();
  ASSERT_EQ(kept.size(), 2u);
  EXPECT_THAT(contentsOf(kept[0], 2), ElementsAre(36, 484));
  const tile::Array &seed = kept[1];
  module.entry("squared_backward").value()(stream, x, kept[0], kept[1], seed, y).value();
  EXPECT_THAT(result(), ElementsAre(72, 72, 72, 72, 968, 968, 968, 968));
}

TEST_P(Func, InPlaceGivesWhatACopyWould) {
  tile::Entry entry = entryOf(R"(
func turn(x: f32[N], y: out f32[N]):
    y[...] = x + 1
    y[...] = flip(x, axis=0)
)");
  std::vector<float> values(5001);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<float> reversed(values.rbegin(), values.rend());
  tile::Tensor both(values.data(), tile::f32, {5001});
  entry(stream, both, both).value();
  EXPECT_EQ(values, reversed);
}

TEST_P(Func, ChecksEveryLaunchBeforeItWrites) {
  tile::Entry entry = tile::Module::fromSource(std::string(scaleSource) + R"(
func into(x: f32[M, 4], y: out f32[M, 4], at: int):
    y[...] = x
    scale(x[:1, :], y[at:at + 1, :])
)")
                          .value()
                          .entry("into")
                          .value();
  output.write(std::vector<float>(8).data(), 32).value();
  EXPECT_THAT(entry(stream, x, y, 2), FailsWith(TILE_ERROR_ARGUMENT, ""));
  EXPECT_THAT(result(), testing::Each(0));
  entry(stream, x, y, 1).value();
  EXPECT_THAT(result(), ElementsAre(0, 1, 2, 3, 0, 2, 4, 6));
}

TEST_P(Func, RunsFromAModuleAtAnyStrides) {
  std::string ptx = tile::Module::fromSource(twiceSource).value().emit().value();
  tile::Entry entry = tile::Module::fromSource(ptx).value().entry("twice").value();
  EXPECT_TRUE(entry.arguments().back().isResult);
  entry(stream, x, 0.5, y).value();
  EXPECT_THAT(result(), doubled);
  x.strides = {1, 2};
  entry(stream, x, 0.25, y).value();
  EXPECT_THAT(result(), ElementsAre(0, 2, 4, 6, 1, 3, 5, 7));
  tile::Tensor empty(nullptr, tile::f32, {0, 4});
  EXPECT_TRUE(entry(stream, empty, 0.5, empty));
}

TEST_P(Func, APlanOutlivesItsEntry) {
  tile::Plan plan = twice().prepare(device, x, 0.5, y).value();
  tile::Buffer workspace = tile::Buffer::create(device, plan.workspaceBytes()).value();
  plan.launch(stream, workspace.data(), x, 0.5, y).value();
  EXPECT_THAT(result(), doubled);
}

TEST_P(Func, ThreadsShareAnEntry) {
  tile::Entry entry = twice();
  std::vector<std::jthread> threads(4);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      Arguments own(GetParam());
      for (int turn = 0; turn < 10; ++turn) {
        own.output.write(std::vector<float>(8).data(), 32).value();
        EXPECT_TRUE(entry(stream, own.x, 0.5, own.y));
        EXPECT_THAT(own.result(), doubled);
      }
    });
}

TEST(Api, CountsAllTheKernelsOfACall) {
  Arguments on("sim");
  tile::Entry entry = twice();
  entry(on.stream, on.x, 0.5, on.y).value();
  std::map<std::string, std::uint64_t> counters = on.device.counters();
  EXPECT_EQ(counters.at("kernel_launches"), 2u);
  EXPECT_EQ(counters.at("workspace_bytes"), 32u);
  EXPECT_EQ(counters.at("global_store_bytes"), 64u);

  tile::Plan plan = entry.prepare(on.device, on.x, 0.5, on.y).value();
  EXPECT_EQ(plan.workspaceBytes(), 32u);
  tile::Buffer small = tile::Buffer::create(on.device, 16).value();
  EXPECT_THAT(plan.launch(on.stream, small.data(), on.x, 0.5, on.y),
              FailsWith(TILE_ERROR_ARGUMENT, "`workspace` reaches from byte 0 to byte 32"));
}

} // namespace
} // namespace tilec::test
