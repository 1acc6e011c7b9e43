//===- GpuTest.cpp - What only a real driver can show ---------------------===//
#include "test/api/Fixture.h"

namespace tilec::test {
namespace {

struct Gpu : testing::Test {
  void SetUp() override {
    if (tile::Result<tile::Device> device = tile::Device::open("cuda"); !device)
      GTEST_SKIP() << device.error().message();
  }
};

TEST_F(Gpu, CapturesACallThatCompilesAndBorrows) {
  Arguments on("cuda");
  tile::Entry entry = twice();
  tile::Graph graph = on.stream.capture([&] { return entry(on.stream, on.x, 0.5, on.y); }).value();
  for (int round = 0; round < 2; ++round) {
    scale()(on.stream, on.x, on.y, 0).value();
    graph.launch(on.stream).value();
    EXPECT_THAT(on.result(), doubled);
  }
}

TEST_F(Gpu, AKernelOutlivesItsModule) {
  Arguments on("cuda");
  constexpr std::string_view slow = R"(
@grid(1)
kernel slow(x: f32[2, 4], y: out f32[2, 4], trips: int):
    tile = x[:, :]
    for _ in range(trips):
        tile = floor(tile + 0.25)
    y[:, :] = 2 * tile
)";
  tile::Module::fromSource(slow).value().entry().value()(on.stream, on.x, on.y, 5'000'000).value();
  EXPECT_THAT(on.result(), doubled);
}

TEST_F(Gpu, NamesForkAsTheCause) {
  Arguments on("cuda");
  auto inChild = [&] {
    std::cerr << on.stream.wait().error().message();
    std::_Exit(0);
  };
  EXPECT_EXIT(inChild(), testing::ExitedWithCode(0), "child of a `fork`");
}

} // namespace
} // namespace tilec::test
