//===- ApiTest.cpp - tile.hpp on the devices that need no GPU -------------===//
#include "test/api/Fixture.h"

#include <thread>

extern "C" const char *scaleFromC(const char *source, float *y);

namespace tilec::test {
namespace {

struct OnDevice : testing::TestWithParam<const char *>, Arguments {
  OnDevice() : Arguments(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Api, OnDevice, testing::Values("interp", "sim"));

TEST_P(OnDevice, RunsWithDefaultsScalarsAndDefinitions) {
  scale()(stream, x, y).value();
  EXPECT_THAT(result(), doubled);
  scale({{"SHIFT", 1}})(stream, x, y, -1).value();
  EXPECT_THAT(result(), ElementsAre(1, 0, -1, -2, -3, -4, -5, -6));
}

TEST_P(OnDevice, TakesOpenParametersAndStridesFromEachCall) {
  tile::Entry entry = scale();
  entry(stream, x, y).value();
  entry(stream, tile::Tensor(x.data, tile::f32, {4, 2}, {1, 4}),
        tile::Tensor(y.data, tile::f32, {4, 2}), 1.0)
      .value();
  EXPECT_THAT(result(), ElementsAre(0, 4, 1, 5, 2, 6, 3, 7));
}

TEST_P(OnDevice, AHandlerTakesWhatIsPrinted) {
  tile::Entry show =
      tile::Module::fromSource("func show(x: f32[M, N]): print(sum(x))").value().entry().value();
  std::string printed;
  auto keep = [](void *kept, const char *text, size_t bytes) {
    static_cast<std::string *>(kept)->append(text, bytes);
  };
  testing::internal::CaptureStdout();
  tile_set_print_handler(keep, &printed);
  EXPECT_TRUE(show(stream, x));
  tile_set_print_handler(nullptr, nullptr);
  x.shape[0] = 1;
  EXPECT_TRUE(show(stream, x));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "6\n");
  EXPECT_EQ(printed, "28\n");
}

TEST(Api, InspectRefusesNoSourceAndNullPointers) {
  EXPECT_THAT(tile::Module::inspect({{"a.tile", nullptr, 1}}),
              FailsWith(TILE_ERROR_ARGUMENT, "null pointer"));
  EXPECT_THAT(tile::Module::inspect({}),
              FailsWith(TILE_ERROR_ARGUMENT, "`tile_inspect` was given"));
  EXPECT_THAT(tile::Module::inspect({{"a.tile", nullptr, 0}}).value(),
              testing::HasSubstr("\"mistakes\":[]"));
}

TEST_P(OnDevice, RunsACompiledModule) {
  tile::Options options{.definitions = {{"SHIFT", 1}}};
  std::string ptx = tile::Module::fromSource(scaleSource, options).value().emit().value();
  tile::Module module = tile::Module::fromSource(ptx).value();
  tile::Entry entry = module.entry("scale", {{"SHIFT", 1}, {"T", tile::f32}}).value();
  entry(stream, x, y).value();
  EXPECT_THAT(result(), ElementsAre(1, 3, 5, 7, 9, 11, 13, 15));
  x.strides = {1, 2};
  entry(stream, x, y).value();
  EXPECT_THAT(result(), ElementsAre(1, 5, 9, 13, 3, 7, 11, 15));
  EXPECT_THAT(module.entry("scale", {{"W", 8}}),
              FailsWith(TILE_ERROR_ARGUMENT, "compiled with `W` = 4"));
  EXPECT_THAT(module.emit(), FailsWith(TILE_ERROR_ARGUMENT, "compiled already"));
}

TEST_P(OnDevice, APlanOutlivesItsEntryAndServesOtherSizes) {
  tile::Plan plan = scale().prepare(device, x, y).value();
  EXPECT_EQ(plan.workspaceBytes(), 0u);
  EXPECT_GT(stream.time([&] { return plan.launch(stream, nullptr, x, y); }).value(), 0);
  x.shape[0] = y.shape[0] = 1;
  plan.launch(stream, nullptr, x, y, 10).value();
  EXPECT_THAT(result(), ElementsAre(0, 10, 20, 30, 8, 10, 12, 14));
  tile::Tensor empty(nullptr, tile::f32, {0, 4});
  EXPECT_TRUE(plan.launch(stream, nullptr, empty, empty));
}

TEST_P(OnDevice, RefusesATensorThatLeavesItsBuffer) {
  tile::Entry entry = scale();
  y.strides = {5, 1};
  EXPECT_THAT(
      entry(stream, x, y),
      FailsWith(TILE_ERROR_ARGUMENT, "`y` reaches from byte 0 to byte 36 of a buffer of 32"));
  x.strides = {-4, 1};
  EXPECT_THAT(entry(stream, x, y),
              FailsWith(TILE_ERROR_ARGUMENT, "`x` reaches from byte -16 to byte 16"));
}

TEST_P(OnDevice, AValueOutlivesItsTensor) {
  tile::Arguments arguments{tile::Tensor(x), tile::Value(y)};
  y.shape[0] = 99;
  scale()(stream, arguments).value();
  EXPECT_THAT(result(), doubled);
}

TEST_P(OnDevice, AGraphRunsOnlyWhenItIsLaunched) {
  tile::Entry entry = scale();
  tile::Graph graph = stream.capture([&] { return entry(stream, y, x); }).value();
  EXPECT_TRUE(entry(stream, x, y, 0.25));
  graph.launch(stream).value();
  EXPECT_TRUE(entry(stream, x, y, 4));
  EXPECT_THAT(result(), doubled);
}

TEST_P(OnDevice, PrintsAndAsserts) {
  constexpr std::string_view source = R"(@grid(1)
kernel k(x: f32[2, 4]):
    print(x[1, :])
    assert x[0, 0] > 0, "too small"
)";
  tile::Entry entry = tile::Module::fromSource(source, {.debug = true}).value().entry().value();
  testing::internal::CaptureStdout();
  tile::Result<void> done = entry(stream, x);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "[4, 5, 6, 7]\n");
  EXPECT_THAT(done, FailsWith(TILE_ERROR_PROGRAM, "source.tile:4:5: error: assertion failed"));
  EXPECT_THAT(done, FailsWith(TILE_ERROR_PROGRAM, ": too small"));
}

TEST_P(OnDevice, ThreadsShareAnEntry) {
  tile::Entry entry = scale();
  std::vector<std::jthread> threads(4);
  for (int width = 1; std::jthread &thread : threads)
    thread = std::jthread([&, columns = width *= 2] {
      Arguments own(GetParam());
      own.x.shape = own.y.shape = {8 / std::min(columns, 8), std::min(columns, 8)};
      EXPECT_TRUE(entry(stream, own.x, own.y));
      EXPECT_THAT(own.result(), doubled);
    });
}

TEST_P(OnDevice, NamesAWrongTypeOrShape) {
  tile::Entry entry = scale();
  EXPECT_THAT(entry(stream, x, tile::Tensor(y.data, tile::f16, {2, 4})),
              FailsWith(TILE_ERROR_ARGUMENT,
                        "argument `y` has `f16` elements, where `T` is `f32` (from `x`)"));
  EXPECT_THAT(
      entry(stream, x, tile::Tensor(y.data, tile::f32, {2, 3})),
      FailsWith(TILE_ERROR_ARGUMENT, "argument `y` has 3 on axis 1, where `W` is 4 (from `x`)"));
  EXPECT_THAT(
      entry(stream, x, tile::Tensor(y.data, tile::f32, {2, 4}, {1})),
      FailsWith(TILE_ERROR_ARGUMENT, "argument `y` has an impossible rank, or not one stride"));
  EXPECT_THAT(entry(stream, x, tile::Tensor(y.data, {TILE_TYPE_FLOAT, 24, 1}, {2, 4})),
              FailsWith(TILE_ERROR_ARGUMENT, "argument `y` has an element type that Tile lacks"));
  TileTensor onGpu{y.data, 2, 0, 2, tile::f32, y.shape.data()};
  EXPECT_THAT(entry(stream, x, onGpu), FailsWith(TILE_ERROR_ARGUMENT, "argument `y` is on a GPU"));
  EXPECT_THROW(entry(stream, x).value(), tile::Error);
}

TEST_P(OnDevice, KeepsCopiesInsideABuffer) {
  float value = 0;
  input.read(&value, 4, 28).value();
  EXPECT_EQ(value, 7);
  EXPECT_THAT(input.read(&value, 4, 29),
              FailsWith(TILE_ERROR_ARGUMENT, "4 bytes at offset 29 of a buffer of 32"));
  EXPECT_THAT(input.write(&value, 4, SIZE_MAX), FailsWith(TILE_ERROR_ARGUMENT, "cannot copy"));
  EXPECT_THAT(tile::Buffer::create(device, SIZE_MAX / 2),
              FailsWith(TILE_ERROR_DEVICE, "cannot allocate"));
}

TEST(Api, APlanSaysWhenItsFactsDiffer) {
  Arguments on("sim");
  tile::Plan plan = scale().prepare(on.device, on.x, on.y).value();
  on.x.strides = {1, 2};
  EXPECT_THAT(plan.launch(on.stream, nullptr, on.x, on.y),
              FailsWith(TILE_ERROR_ARGUMENT, "this plan assumes that `x` has stride 1 on axis 1"));
}

TEST(Api, OnlyTheSimulatorCounts) {
  Arguments on("sim");
  scale()(on.stream, on.x, on.y).value();
  EXPECT_EQ(on.device.counters().at("global_store_bytes"), 32u);
  EXPECT_TRUE(tile::Device::open("interp").value().counters().empty());
}

TEST(Api, DescribesArgumentsAndInfersAnOutput) {
  tile::Entry entry = scale();
  std::vector<TileArgumentInfo> arguments = entry.arguments();
  ASSERT_EQ(arguments.size(), 3u);
  EXPECT_STREQ(arguments[1].name, "y");
  EXPECT_EQ(arguments[1].role, TILE_ROLE_OUT);
  EXPECT_TRUE(arguments[1].typeIsOpen);
  EXPECT_FALSE(scale({{"T", tile::f32}}).arguments()[1].typeIsOpen);
  tile::Tensor y = entry.inferTensor(1, {tile::Tensor(nullptr, tile::bf16, {77, 5})}).value();
  EXPECT_THAT(y.shape, ElementsAre(77, 5));
  EXPECT_EQ(y.type.code, TILE_TYPE_BFLOAT);
  EXPECT_THAT(entry.inferTensor(3, {}), FailsWith(TILE_ERROR_ARGUMENT, "has no argument 3"));
}

TEST(Api, InfersARankThatTheArgumentsGive) {
  const char *source = "func f(x: f32[..., 2 * N]) -> f32[..., N]: return x[..., :N]";
  tile::Entry entry = tile::Module::fromSource(source).value().entry("f").value();
  EXPECT_EQ(entry.arguments()[1].rank, -1);
  auto shapeFor = [&](const std::vector<std::int64_t> &shape) {
    return entry.inferTensor(1, {tile::Tensor(nullptr, tile::f32, shape)}).value().shape;
  };
  EXPECT_THAT(shapeFor({6}), ElementsAre(3));
  EXPECT_THAT(shapeFor({5, 7, 6}), ElementsAre(5, 7, 3));
}

TEST(Api, NamesAWrongFileEntryOrOption) {
  using tile::Module;
  Module module = Module::fromSource(scaleSource).value();
  EXPECT_THAT(module.entryNames(), ElementsAre("scale"));
  EXPECT_THAT(Module::open("missing.tile"),
              FailsWith(TILE_ERROR_IO, "`missing.tile`: No such file"));
  EXPECT_THAT(Module::fromSource("kernel (", {}, "bad.tile"),
              FailsWith(TILE_ERROR_PROGRAM, "bad.tile:1:"));
  EXPECT_THAT(Module::fromSource("").value().emit(),
              FailsWith(TILE_ERROR_PROGRAM, "has no kernel"));
  EXPECT_THAT(module.entry("other"),
              FailsWith(TILE_ERROR_ARGUMENT, "no entry `other`; it has `scale`"));
  EXPECT_THAT(module.entry("", {{"Q", 1}}),
              FailsWith(TILE_ERROR_ARGUMENT, "`Q`; its parameters are `T`, `W`"));
  EXPECT_THAT(module.emit("sass"), FailsWith(TILE_ERROR_ARGUMENT, "no stage `sass`"));
  EXPECT_THAT(Module::fromSource("", {.arch = "sm_75"}),
              FailsWith(TILE_ERROR_ARGUMENT, "there is no target `sm_75`"));
  EXPECT_THAT(Module::fromSource("", {.hints = {{"lanes", 1}}}),
              FailsWith(TILE_ERROR_ARGUMENT, "no hint `lanes`"));
  EXPECT_THAT(Module::fromSource("", {.hints = {{"warps", 0}}}),
              FailsWith(TILE_ERROR_ARGUMENT, "positive"));
  for (const char *name : {"gpu", "cuda:", "cuda:-1", "cuda:0x"})
    EXPECT_THAT(tile::Device::open(name), FailsWith(TILE_ERROR_ARGUMENT, "there is no device"));
}

TEST(Api, TakesOptionsOfOlderAndNewerReleases) {
  struct {
    TileOptions known;
    std::int64_t later;
  } options{};
  auto open = [&](std::size_t size) {
    options.known.size = size;
    return tile::detail::create<tile::Module>(tile_module_from_source, "", std::size_t{0}, "a.tile",
                                              &options.known);
  };
  EXPECT_THAT(open(0), FailsWith(TILE_ERROR_ARGUMENT, "`size` is not set"));
  EXPECT_TRUE(open(sizeof(options)));
  options.later = 1;
  EXPECT_THAT(open(sizeof(options)), FailsWith(TILE_ERROR_ARGUMENT, "a field that Tile"));
  options.known.arch = "not read";
  EXPECT_TRUE(open(offsetof(TileOptions, arch)));
}

TEST(Api, RefusesNullPointers) {
  EXPECT_THAT(tile::Result<void>(tile_module_open(nullptr, nullptr, nullptr)),
              FailsWith(TILE_ERROR_ARGUMENT, "`tile_module_open` was given a null pointer"));
  EXPECT_THAT(tile::Result<void>(tile_entry_call(scale().get(), nullptr, nullptr, nullptr, 2)),
              FailsWith(TILE_ERROR_ARGUMENT, "the array of arguments is null"));
}

TEST(Api, WorksFromC) {
  std::vector<float> y(8);
  EXPECT_STREQ(scaleFromC(std::string(scaleSource).c_str(), y.data()), "done");
  EXPECT_THAT(y, doubled);
}

} // namespace
} // namespace tilec::test
