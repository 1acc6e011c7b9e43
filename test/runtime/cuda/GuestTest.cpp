//===- GuestTest.cpp - Graphs, threads, `fork` and leaks ------------------===//
//
// It uses only compiled modules, so that it serves libtile_runtime under sanitizers too.
//
//===----------------------------------------------------------------------===//
#include "test/api/Fixture.h"
#include "test/runtime/cuda/MockDriver.h"

#include <thread>

namespace tilec::test {
namespace {

tile::Entry stored(const std::string &name) {
  return tile::Module::open(TILE_TEST_MODULES "/format-3.ptx").value().entry(name).value();
}

struct Guest : testing::Test, Arguments {
  Guest() : Arguments("cuda") {}
  MockState &mock = mockState() = {};
};

TEST_F(Guest, RunsAModuleOfEachFormat) {
  for (const char *file : {"/format-1.ptx", "/format-2.ptx", "/format-3.ptx"}) {
    tile::Module module = tile::Module::open(TILE_TEST_MODULES + std::string(file)).value();
    for (const std::string &name : module.entryNames()) {
      Arguments fresh("cuda");
      tile::Entry entry = module.entry(name).value();
      (name == "scale" ? entry(stream, x, fresh.y) : entry(stream, x, 0.5, fresh.y)).value();
      EXPECT_THAT(fresh.result(), doubled) << file << " " << name;
    }
  }
}

/// The parser throws inside the library, which must be able to unwind.
TEST_F(Guest, RefusesADamagedManifest) {
  for (const char *json : {"{]", "{\"entries\": 3}", "{\"arch\": []}"})
    EXPECT_THAT(tile::Module::fromSource(std::string("// Tile module, format 1\n// ") + json +
                                         "\n// End of the Tile manifest\n"),
                FailsWith(TILE_ERROR_PROGRAM, "damaged"));
}

TEST_F(Guest, EachGpuTakesItsOwnTarget) {
  tile::Entry entry = stored("scale");
  for (auto [name, target] : {std::pair("cuda:1", ".target sm_90a"), {"cuda:2", ".target sm_80"}}) {
    Arguments on(name);
    entry(on.stream, on.x, on.y).value();
    EXPECT_THAT(on.result(), doubled);
    EXPECT_THAT(mock.ptx, HasSubstr(target));
  }
}

TEST_F(Guest, AGraphRunsOnlyWhenItIsLaunched) {
  tile::Entry entry = stored("scale");
  {
    // The first call loads the code, which the driver forbids in a capture unless it is told.
    tile::Graph graph = stream.capture([&] { return entry(stream, x, y); }).value();
    EXPECT_EQ(mock.launches, 0);
    graph.launch(stream).value();
    EXPECT_THAT(result(), doubled);
    graph.launch(nullptr).value();
    EXPECT_EQ(mock.launches, 2);
    Arguments other("cuda:1");
    EXPECT_THAT(graph.launch(other.stream), FailsWith(TILE_ERROR_ARGUMENT, "belongs to cuda:1"));
  }
  EXPECT_EQ(mock.graphs, 0);
}

TEST_F(Guest, AGraphKeepsWhatItsWorkHolds) {
  tile::Graph graph =
      stream.capture([this, entry = stored("scale")] { return entry(stream, x, y); }).value();
  EXPECT_EQ(mock.libraries, 1);
  graph.launch(stream).value();
  EXPECT_THAT(result(), doubled);
}

TEST_F(Guest, ACaptureEndsWhateverItsWorkDoes) {
  tile::Entry entry = stored("scale");
  EXPECT_THAT(stream.capture([&] { return entry(stream, x); }),
              FailsWith(TILE_ERROR_ARGUMENT, "`y`"));
  auto throwing = [&] { return entry(stream, x).value(), tile::Result<void>(); };
  EXPECT_THROW(static_cast<void>(stream.capture(throwing)), tile::Error);
  entry(stream, x, y).value();
  EXPECT_THAT(result(), doubled);
  EXPECT_EQ(mock.graphs, 0);
}

TEST_F(Guest, ThreadsShareAnEntryAndAPlanOverTwoGpus) {
  tile::Entry entry = stored("twice");
  tile::Plan shared = entry.prepare(device, x, 0.5, y).value();
  auto work = [&](const std::string &name) {
    Arguments own(name);
    tile::Plan plan =
        name == "cuda:0" ? shared : entry.prepare(own.device, own.x, 0.5, own.y).value();
    tile::Buffer workspace = tile::Buffer::create(own.device, plan.workspaceBytes()).value();
    for (int round = 0; round < 20; ++round) {
      entry(own.stream, own.x, round, own.y).value();
      plan.launch(own.stream, workspace.data(), own.x, 0.5, own.y).value();
      EXPECT_THAT(own.result(), doubled);
    }
  };
  std::vector<std::jthread> threads;
  for (const char *name : {"cuda:0", "cuda:1", "cuda:0", "cuda:1", "cuda:0", "cuda:1"})
    threads.emplace_back(work, name);
}

TEST_F(Guest, NamesForkAsTheCause) {
  tile::Entry entry = stored("scale");
  entry(stream, x, y).value();
  auto inChild = [&] {
    std::cerr << entry(stream, x, y).error().message() << "\n"
              << tile::Device::open("cuda").error().message();
    std::_Exit(0);
  };
  EXPECT_EXIT(inChild(), testing::ExitedWithCode(0), "child of a `fork`.*\n.*child of a `fork`");
  entry(stream, x, y, 3).value();
  EXPECT_EQ(result()[1], 3);
}

/// The mock counts the driver's objects, and LeakSanitizer the host's memory.
TEST_F(Guest, LoadsAndLaunchesLeaveNothingBehind) {
  mock.skipsKernels = true;
  for (int round = 0; round < TILE_TEST_ROUNDS; ++round) {
    tile::Module module = tile::Module::open(TILE_TEST_MODULES "/format-1.ptx").value();
    module.entry().value()(stream, x, y).value();
    if (round % 100 == 0)
      stored("twice")(stream, x, 0.5, y).value();
  }
  EXPECT_GT(mock.launches, TILE_TEST_ROUNDS);
  EXPECT_GT(mock.loads, TILE_TEST_ROUNDS);
  EXPECT_EQ(mock.libraries, 0);
  EXPECT_EQ(mock.allocations, 0);
  EXPECT_EQ(mock.borrowed, 0);
}

} // namespace
} // namespace tilec::test
