//===- DriverTest.cpp - Tile beside a program's own use of CUDA -----------===//
//
// These run on a GPU and on the mock driver, so they also hold the mock to the real one.
//
//===----------------------------------------------------------------------===//
#include "test/api/Fixture.h"

#include <cuda.h>
#include <dlfcn.h>

namespace tilec::test {
namespace {

/// Call it with exactly the function's types.
template <typename... Each>
void cu(const char *symbol, Each... arguments) {
  void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  ASSERT_TRUE(function) << symbol;
  ASSERT_EQ(reinterpret_cast<CUresult (*)(Each...)>(function)(arguments...), CUDA_SUCCESS)
      << symbol;
}

constexpr std::string_view slowSource = R"(
@tune(SCALE = [3])
@grid(1)
kernel slow[SCALE = 2](x: f32[2, 4], y: out f32[2, 4], trips: int):
    tile = x[:, :]
    for _ in range(trips):
        tile = floor(tile + 0.25)
    y[:, :] = SCALE * tile
)";

struct Driver : testing::Test {
  void SetUp() override {
    if (tile::Result<tile::Device> device = tile::Device::open("cuda"); !device)
      GTEST_SKIP() << device.error().message();
    on.emplace("cuda");
    clear();
  }

  void clear() { on->output.write(std::vector<float>(8).data(), 32).value(); }
  /// Doubles `x` into `y`, and on a GPU takes long enough for a copy to overtake it.
  void startSlowly(CUstream stream) {
    slow(stream, on->x, on->y, on->device.description().starts_with("Mock") ? 1 : 5'000'000)
        .value();
  }
  static CUcontext primary() {
    CUcontext context = nullptr;
    cu("cuDevicePrimaryCtxRetain", &context, 0);
    return context;
  }
  static CUstream nonBlockingIn(CUcontext context) {
    CUstream stream = nullptr;
    cu("cuCtxPushCurrent_v2", context);
    cu("cuStreamCreate", &stream, unsigned{CU_STREAM_NON_BLOCKING});
    cu("cuCtxPopCurrent_v2", &context);
    return stream;
  }
  void checkCopiesFollow(CUstream stream) {
    startSlowly(stream);
    EXPECT_THAT(on->result(), doubled);
    startSlowly(stream);
    clear();
    cu("cuStreamSynchronize", stream);
    EXPECT_THAT(on->result(), testing::Each(0));
    cu("cuStreamDestroy_v2", stream);
  }

  std::optional<Arguments> on;
  tile::Entry slow = tile::Module::fromSource(slowSource).value().entry().value();
};

TEST_F(Driver, ACopyWaitsForANonBlockingStream) { checkCopiesFollow(nonBlockingIn(primary())); }

TEST_F(Driver, ACopyWaitsForAStreamOfAnotherContext) {
  CUcontext other = nullptr, popped = nullptr;
  cu("cuCtxCreate_v2", &other, 0U, 0);
  cu("cuCtxPopCurrent_v2", &popped);
  checkCopiesFollow(nonBlockingIn(other));
  cu("cuCtxDestroy_v2", other);
  scale()(on->stream, on->x, on->y).value();
  EXPECT_THAT(on->result(), doubled);
}

TEST_F(Driver, TuningWaitsForANonBlockingStream) {
  CUstream stream = nonBlockingIn(primary());
  slow.tune(on->device, on->y, on->x, 1).value();
  startSlowly(stream);
  // On the zeros that `y` held before, the candidate agrees.
  EXPECT_THAT(slow.tune(on->device, on->y, on->x, 1).value().back().skipped,
              HasSubstr("disagrees"));
  cu("cuStreamDestroy_v2", stream);
}

TEST_F(Driver, ACopyInACaptureNamesTheCause) {
  float value = 0;
  EXPECT_THAT(on->stream.capture([&] { return on->output.read(&value, 4); }),
              FailsWith(TILE_ERROR_DEVICE, "while one of its streams is being captured"));
  scale()(on->stream, on->x, on->y).value();
  EXPECT_THAT(on->result(), doubled);
}

TEST_F(Driver, TakesMemoryThatAGraphAllocates) {
  tile::Entry entry = scale();
  tile::Tensor middle(nullptr, tile::f32, {2, 4});
  CUcontext context = primary();
  cu("cuCtxPushCurrent_v2", context);
  auto work = [&] {
    std::vector<float> host(8);
    EXPECT_THAT(entry(on->stream, tile::Tensor(host.data(), tile::f32, {2, 4}), on->y),
                FailsWith(TILE_ERROR_ARGUMENT, "points to the host's memory"));
    cu("cuMemAllocAsync", &middle.data, std::size_t{32}, on->stream.native());
    entry(on->stream, on->x, middle, 4).value();
    tile::Plan plan = entry.prepare(on->device, middle, on->y).value();
    tile::Result<void> done = plan.launch(on->stream, nullptr, middle, on->y, 0.5);
    cu("cuMemFreeAsync", middle.data, on->stream.native());
    return done;
  };
  tile::Graph graph = on->stream.capture(work).value();
  cu("cuCtxPopCurrent_v2", &context);
  EXPECT_THAT(entry(on->stream, middle, on->y), FailsWith(TILE_ERROR_ARGUMENT, "freed memory"));
  graph.launch(on->stream).value();
  EXPECT_THAT(on->result(), doubled);
}

TEST_F(Driver, CodeAndStreamsOutlastAResetButMemoryAndGraphsDoNot) {
  tile::Stream stream = on->stream;
  tile::Entry func = twice(), kernel = scale();
  tile::Plan plan = kernel.prepare(on->device, on->x, on->y).value();
  for (int round = 0; round < 2; ++round) {
    func(stream, on->x, 0.5, on->y).value();
    std::optional graph = stream.capture([&] { return kernel(stream, on->x, on->y); }).value();
    stream.wait().value();
    cu("cuDevicePrimaryCtxReset_v2", 0);

    float value = 0;
    EXPECT_EQ(on->input.data(), nullptr);
    EXPECT_THAT(on->input.read(&value, 4),
                FailsWith(TILE_ERROR_ARGUMENT, "freed when cuda:0 was reset"));
    // These may get the old buffers' addresses, and must survive their release.
    on = Arguments("cuda");
    EXPECT_THAT(graph->launch(stream), FailsWith(TILE_ERROR_ARGUMENT, "capture it again"));
    graph.reset();
    func(stream, on->x, 0.5, on->y).value();
    EXPECT_THAT(on->result(), doubled);
    clear();
    stream.time([&] { return plan.launch(stream, nullptr, on->x, on->y); }).value();
    EXPECT_THAT(on->result(), doubled);
  }
}

TEST_F(Driver, AKernelKeepsItsSharedMemoryOverAReset) {
  constexpr std::string_view source = R"(
@grid(1)
kernel square(a: f16[128, K], c: out f32[128, 128]):
    acc = zeros([128, 128], f32)
    for k in range(0, K, 64):
        acc += a[:, k:k + 64] @ a[:, k:k + 64].T
    c[:, :] = acc
)";
  tile::Entry square = tile::Module::fromSource(source).value().entry().value();
  for (int round = 0; round < 2; ++round) {
    cu("cuDevicePrimaryCtxReset_v2", 0);
    std::vector<std::uint16_t> ones(128 * 64, 0x3c00);
    std::vector<float> sums(128 * 128);
    tile::Buffer a = tile::Buffer::create(on->device, 2 * ones.size()).value();
    a.write(ones.data(), 2 * ones.size()).value();
    tile::Array c = square.run(on->stream, tile::Tensor(a.data(), tile::f16, {128, 64})).value()[0];
    c.buffer.read(sums.data(), 4 * sums.size()).value();
    EXPECT_THAT(sums, testing::Each(64));
  }
}

TEST_F(Driver, RunsAClusterAndLongParameters) {
  centerLongRow(on->stream, on->device).value();
  tile::Module::fromSource(withScalars(600))
      .value()
      .entry()
      .value()(on->stream, on->x, on->y)
      .value();
  EXPECT_THAT(on->result(), doubled);
}

} // namespace
} // namespace tilec::test
