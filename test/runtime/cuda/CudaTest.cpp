//===- CudaTest.cpp - The CUDA device, against a mock driver --------------===//
#include "test/api/Fixture.h"
#include "test/runtime/cuda/MockDriver.h"

namespace tilec::test {
namespace {

CUcontext current() {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

struct Cuda : testing::Test, Arguments {
  Cuda() : Arguments("cuda") {}
  ~Cuda() override {
    EXPECT_EQ(current(), nullptr);
    mock.failing = "";
  }

  MockState &mock = mockState() = {};
  tile::Entry entry = scale();
};

TEST_F(Cuda, AutoIsTheGpu) {
  EXPECT_EQ(tile::Device::open().value().name(), "cuda:0");
  EXPECT_EQ(device.description(), "Mock Hopper");
}

TEST_F(Cuda, CompilesOnceForEachSetOfFacts) {
  EXPECT_EQ(stream.time([&] { return entry(stream, x, y); }).value(), 1.5);
  EXPECT_THAT(result(), doubled);
  EXPECT_EQ(mock.launchStream, stream.native());
  entry(nullptr, x, y, 3).value();
  entry.prepare(tile::Device::open("cuda:0").value(), x, y).value();
  EXPECT_EQ(mock.loads, 1);
  x.strides = {1, 2};
  entry(stream, x, y).value();
  EXPECT_EQ(mock.loads, 2);
}

TEST_F(Cuda, LoadsOnlyTheVariantThatItLaunches) {
  std::string ptx = tile::Module::fromSource(scaleSource).value().emit().value();
  ptx += "what no assembler takes, in the general variant\n";
  tile::Module::fromSource(ptx).value().entry().value()(stream, x, y).value();
  EXPECT_THAT(result(), doubled);
  EXPECT_EQ(mock.loads, 1);
  EXPECT_EQ(mock.libraries, 0);
}

TEST_F(Cuda, PassesTensorMaps) {
  constexpr std::string_view source = R"(
@grid(1)
kernel square(a: f16[64, K], c: out f32[64, 64]):
    acc = zeros([64, 64], f32)
    for k in range(0, K, 64):
        acc += a[:, k:k + 64] @ a[:, k:k + 64].T
    c[:, :] = acc
)";
  std::vector<std::uint16_t> ones(64 * 72, 0x3c00);
  std::vector<float> sums(64 * 64);
  tile::Buffer a = tile::Buffer::create(device, 2 * ones.size()).value();
  tile::Buffer c = tile::Buffer::create(device, 4 * sums.size()).value();
  a.write(ones.data(), 2 * ones.size()).value();
  tile::Entry square = tile::Module::fromSource(source).value().entry().value();
  tile::Tensor aView(a.data(), tile::f16, {64, 72}), cView(c.data(), tile::f32, {64, 64});
  square(stream, aView, cView).value();
  c.read(sums.data(), 4 * sums.size()).value();
  EXPECT_THAT(sums, testing::Each(72));

  tile::Plan plan = square.prepare(device, aView, cView).value();
  plan.launch(stream, nullptr, aView, cView).value();
  std::vector<std::uint16_t> twos(ones.size(), 0x4000);
  tile::Buffer b = tile::Buffer::create(device, 2 * twos.size()).value();
  b.write(twos.data(), 2 * twos.size()).value();
  plan.launch(stream, nullptr, tile::Tensor(b.data(), tile::f16, {64, 72}), cView).value();
  c.read(sums.data(), 4 * sums.size()).value();
  EXPECT_THAT(sums, testing::Each(4 * 72));

  mock.failing = "cuTensorMapEncodeTiled";
  EXPECT_THAT(square(stream, aView, cView),
              FailsWith(TILE_ERROR_DEVICE, "`: cannot make a tensor map"));
}

TEST_F(Cuda, AFuncBorrowsItsWorkspaceInTheStreamsOrder) {
  tile::Entry func = twice();
  func(stream, x, 0.5, y).value();
  func(stream, x, 0.5, y).value();
  EXPECT_THAT(result(), doubled);
  EXPECT_EQ(mock.launches, 4);
  EXPECT_EQ(mock.loads, 2);
  EXPECT_EQ(mock.pools, 1);
  EXPECT_EQ(mock.poolKeeps, UINT64_MAX);
  EXPECT_EQ(mock.borrowStream, stream.native());
  EXPECT_EQ(mock.returnStream, stream.native());

  mock.failing = "cuLaunchKernelEx";
  EXPECT_THAT(func(stream, x, 0.5, y), FailsWith(TILE_ERROR_DEVICE, "cannot launch"));
  EXPECT_EQ(mock.borrowed, 0);
  mock.failing = "cuMemAllocFromPoolAsync";
  EXPECT_THAT(func(stream, x, 0.5, y),
              FailsWith(TILE_ERROR_DEVICE, "cannot allocate a workspace of 32 bytes on cuda:0"));
  tile::Plan plan = func.prepare(device, x, 0.5, y).value();
  tile::Buffer workspace = tile::Buffer::create(device, plan.workspaceBytes()).value();
  plan.launch(stream, workspace.data(), x, 0.25, y).value();
  EXPECT_THAT(result(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(mock.loads, 2);
}

TEST_F(Cuda, APlanChecksArgumentsUntilItHasSeenThem) {
  tile::Plan plan = entry.prepare(device, x, y).value();
  plan.launch(stream, nullptr, x, y, 3).value();
  plan.launch(stream, nullptr, x, y, 2).value();
  mock.lookups = 0;
  plan.launch(nullptr, nullptr, x, y, 3).value();
  EXPECT_EQ(mock.lookups, 0);
  EXPECT_EQ(mock.launchStream, nullptr);
  EXPECT_THAT(result(), ElementsAre(0, 3, 6, 9, 12, 15, 18, 21));

  auto with = [&](const tile::Tensor &other) { return plan.launch(stream, nullptr, x, other, 3); };
  for (int twice = 0; twice < 2; ++twice) {
    EXPECT_THAT(with({y.data, tile::i32, {2, 4}}), FailsWith(TILE_ERROR_ARGUMENT, "`i32`"));
    EXPECT_THAT(with({y.data, tile::f32, {1, 4}}), FailsWith(TILE_ERROR_ARGUMENT, "axis 0"));
    EXPECT_THAT(with({y.data, tile::f32, {2, 4}, {1, 2}}),
                FailsWith(TILE_ERROR_ARGUMENT, "stride"));
    EXPECT_THAT(with({y.data, tile::f32, {2, 4}, {1}}), FailsWith(TILE_ERROR_ARGUMENT, "rank"));
    EXPECT_THAT(with({&mock, tile::f32, {2, 4}}), FailsWith(TILE_ERROR_ARGUMENT, "host"));
  }
  auto at = [&](const tile::Tensor &tensor, int bytes) {
    with(y).value();
    return with({static_cast<char *>(tensor.data) + bytes, tile::f32, {2, 4}});
  };
  tile::Buffer large = tile::Buffer::create(device, 64).value();
  tile::Tensor other(large.data(), tile::f32, {2, 4});
  EXPECT_THAT(at({nullptr, tile::f32, {}}, 0), FailsWith(TILE_ERROR_ARGUMENT, "null pointer"));
  EXPECT_THAT(at({&mock, tile::f32, {}}, 0), FailsWith(TILE_ERROR_ARGUMENT, "host"));
  EXPECT_THAT(at(y, 16), FailsWith(TILE_ERROR_ARGUMENT, "to byte 48 of a buffer of 32"));
  EXPECT_THAT(at(other, 2), FailsWith(TILE_ERROR_ARGUMENT, "a multiple of 4 bytes"));
  EXPECT_THAT(at(other, 4), FailsWith(TILE_ERROR_ARGUMENT, "multiples of 16 bytes"));
  EXPECT_THAT(at(x, 0), FailsWith(TILE_ERROR_ARGUMENT, "no written tensor is also another"));
  at(other, 32).value();
  float last = 0;
  large.read(&last, 4, 60).value();
  EXPECT_EQ(last, 21);
  x.data = static_cast<char *>(other.data) + 16;
  EXPECT_THAT(at(other, 0), FailsWith(TILE_ERROR_ARGUMENT, "overlaps `x`"));
}

TEST_F(Cuda, APlanLooksUpOnlyWhatLeavesItsAllocation) {
  tile::Plan plan = entry.prepare(device, x, y).value();
  tile::Buffer arena = tile::Buffer::create(device, 96).value();
  auto at = [&](int bytes) {
    tile::Tensor moved(static_cast<char *>(arena.data()) + bytes, tile::f32, {2, 4});
    return plan.launch(stream, nullptr, x, moved);
  };
  at(0).value();
  at(32).value();
  mock.lookups = 0;
  at(64).value();
  EXPECT_EQ(mock.lookups, 0);
  std::vector<float> all(24);
  arena.read(all.data(), 96).value();
  EXPECT_EQ(all.back(), 14);
  EXPECT_THAT(at(80), FailsWith(TILE_ERROR_ARGUMENT, "to byte 112 of a buffer of 96"));
}

TEST_F(Cuda, AFuncIsPlannedForTheMultiprocessorsAtHand) {
  constexpr std::string_view source =
      "func sums(x: f32[M, N]) -> f32[M]:\n    return sum(x, axis=1)\n";
  // These rows nearly fill the mock's two multiprocessors, but an H100 splits them many ways.
  auto workspaceOn = [&](const tile::Device &each) {
    constexpr std::int64_t rows = 32, columns = 1 << 19;
    tile::Buffer in = tile::Buffer::create(each, 4 * rows * columns).value();
    tile::Buffer out = tile::Buffer::create(each, 4 * rows).value();
    tile::Entry sums = tile::Module::fromSource(source).value().entry().value();
    return sums
        .prepare(each, tile::Tensor(in.data(), tile::f32, {rows, columns}),
                 tile::Tensor(out.data(), tile::f32, {rows}))
        .value()
        .workspaceBytes();
  };
  EXPECT_LT(4 * workspaceOn(device), workspaceOn(tile::Device::open("sim").value()));
}

TEST_F(Cuda, APlanFollowsItsWorkspace) {
  tile::Plan plan = twice().prepare(device, x, 0.5, y).value();
  for (const tile::Buffer &workspace :
       {tile::Buffer::create(device, 32).value(), tile::Buffer::create(device, 32).value()}) {
    std::vector<float> more(8);
    workspace.write(more.data(), 32).value();
    plan.launch(stream, workspace.data(), x, 0.5, y).value();
    workspace.read(more.data(), 32).value();
    EXPECT_EQ(more[7], 28);
  }
}

TEST_F(Cuda, AnEmptyGridLaunchesNothing) {
  tile::Tensor empty(nullptr, tile::f32, {0, 4});
  entry(stream, empty, empty).value();
  EXPECT_EQ(mock.loads + mock.launches, 0);
}

TEST_F(Cuda, LaunchesInTheStreamsContextAndKeepsTheCallers) {
  CUstream own = nullptr;
  cuCtxPushCurrent(mockContext(0));
  cuStreamCreate(&own, 0);
  cuCtxPushCurrent(mockContext(1));
  entry(own, x, y).value();
  EXPECT_EQ(mock.launchContext, mockContext(0));
  CUcontext primary = nullptr;
  cuDevicePrimaryCtxRetain(&primary, 0);
  entry.prepare(device, x, y).value().launch(nullptr, nullptr, x, y).value();
  EXPECT_EQ(mock.launchContext, primary);
  EXPECT_EQ(current(), mockContext(1));
  cuCtxPopCurrent(nullptr);
  cuCtxPopCurrent(nullptr);
  cuStreamDestroy(own);
}

TEST_F(Cuda, RefusesWhatBelongsToTheHostOrAnotherGpu) {
  std::vector<float> host(8);
  EXPECT_THAT(entry(stream, tile::Tensor(host.data(), tile::f32, {2, 4}), y),
              FailsWith(TILE_ERROR_ARGUMENT, "argument `x` points to the host's memory"));
  {
    Arguments other("cuda:1");
    EXPECT_THAT(entry(stream, x, other.y),
                FailsWith(TILE_ERROR_ARGUMENT, "argument `y` is on cuda:1, not on cuda:0"));
    EXPECT_THAT(entry.prepare(device, x, y).value().launch(other.stream, nullptr, x, y),
                FailsWith(TILE_ERROR_ARGUMENT, "the stream belongs to cuda:1"));
  }
  EXPECT_EQ(mock.launches, 0);
  EXPECT_EQ(mock.allocations, 0);
}

TEST_F(Cuda, NamesAMissingOrUnsupportedGpu) {
  EXPECT_THAT(
      tile::Device::open("cuda:5"),
      FailsWith(TILE_ERROR_NO_DEVICE, "there is no cuda:5; the NVIDIA driver finds 5 GPUs"));
  Arguments old("cuda:3");
  EXPECT_THAT(entry(old.stream, old.x, old.y),
              FailsWith(TILE_ERROR_NO_DEVICE,
                        "Mock Turing, has compute capability 7.5, but Tile needs 8.0"));
}

TEST_F(Cuda, EachGpuGetsCodeThatItCanRun) {
  auto targetOn = [&](const char *gpu, const std::string &text,
                      const char *arch = "") -> std::string {
    Arguments on(gpu);
    auto done = tile::Module::fromSource(text, {.arch = arch})
                    .value()
                    .entry()
                    .value()(on.stream, on.x, on.y);
    if (!done)
      return done.error().message();
    EXPECT_THAT(on.result(), doubled);
    std::size_t at = mock.ptx.find(".target ") + 8;
    return mock.ptx.substr(at, mock.ptx.find('\n', at) - at) +
           (mock.ptx.find("scale_jit") == std::string::npos ? "" : ", built");
  };
  std::string source(scaleSource);
  EXPECT_EQ(targetOn("cuda:0", source), "sm_90a, built");
  EXPECT_EQ(targetOn("cuda:0", source, "sm_80"), "sm_80, built");
  EXPECT_EQ(targetOn("cuda:2", source), "sm_80, built");
  EXPECT_EQ(targetOn("cuda:4", source), "sm_80, built");
  EXPECT_THAT(targetOn("cuda:4", source, "sm_90a"),
              HasSubstr("13.1, and cannot run code for `sm_90a`"));
  std::string hopper = tile::Module::fromSource(source).value().emit().value();
  std::string ampere = tile::Module::fromSource(source, {.arch = "sm_80"}).value().emit().value();
  EXPECT_EQ(targetOn("cuda:0", ampere), "sm_80");
  EXPECT_EQ(targetOn("cuda:2", ampere), "sm_80");
  EXPECT_EQ(targetOn("cuda:0", ampere, "sm_90a"), "sm_90a, built");
  EXPECT_EQ(targetOn("cuda:2", hopper), "sm_80, built");
}

TEST_F(Cuda, NamesADriverThatIsTooOld) {
  mock.failing = "cuLibraryLoadData";
  mock.failure = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  EXPECT_THAT(entry(stream, x, y), FailsWith(TILE_ERROR_DEVICE, "the NVIDIA driver is too old"));
}

TEST_F(Cuda, RefusesATensorThatLeavesItsAllocation) {
  y.strides = {5, 1};
  EXPECT_THAT(
      entry(stream, x, y),
      FailsWith(TILE_ERROR_ARGUMENT, "`y` reaches from byte 0 to byte 36 of a buffer of 32"));
}

TEST_F(Cuda, APlanRefusesTheStreamOfAnotherKindOfDevice) {
  Arguments host("sim");
  EXPECT_THAT(entry.prepare(device, x, y).value().launch(host.stream, nullptr, x, y),
              FailsWith(TILE_ERROR_ARGUMENT, "the stream belongs to sim, but the plan to cuda:0"));
  EXPECT_THAT(entry.prepare(host.device, host.x, host.y)
                  .value()
                  .launch(stream.native(), nullptr, host.x, host.y),
              FailsWith(TILE_ERROR_ARGUMENT, "the stream belongs to a GPU"));
}

TEST_F(Cuda, NamesTheDriversErrors) {
  mock.failing = "cuLibraryLoadData";
  EXPECT_THAT(entry(stream, x, y),
              FailsWith(TILE_ERROR_DEVICE, "CUDA error 999\nthe assembler's log"));
  mock.failure = CUDA_ERROR_ILLEGAL_ADDRESS;
  mock.failing = "cuLaunchKernelEx";
  EXPECT_THAT(entry(stream, x, y),
              FailsWith(TILE_ERROR_DEVICE,
                        "cannot launch `scale`: CUDA_ERROR_ILLEGAL_ADDRESS (a mock's error)"));
  mock.failing = "cuStreamSynchronize";
  EXPECT_THAT(stream.wait(), FailsWith(TILE_ERROR_DEVICE, "CUDA_ERROR_ILLEGAL_ADDRESS"));
  mock.failing = "cuMemAlloc_v2";
  EXPECT_THAT(tile::Buffer::create(device, 77),
              FailsWith(TILE_ERROR_DEVICE, "cannot allocate 77 bytes on cuda:0"));
}

} // namespace
} // namespace tilec::test
