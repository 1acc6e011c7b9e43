//===- TuneTest.cpp - Tuning, where the mock's clock counts instructions --===//
#include "test/api/Fixture.h"
#include "test/runtime/cuda/MockDriver.h"

#include <filesystem>

namespace tilec::test {
namespace {

/// `y` gets twice `x`. Fewer `ROUNDS` are faster, but need whole pairs of rows; `NOISE` is an
/// error.
constexpr std::string_view source = R"(
@tune(ROUNDS = [20, 1, 40], NOISE = [0.0, 0.5])
@grid(M)
kernel slow[ROUNDS = 30, NOISE = 0.0](x: f32[M, 4], y: out f32[M, 4]):
    assert ROUNDS > 1 or M % 2 == 0
    for i in range(ROUNDS):
        y[program_id(0), :] = x[program_id(0), :] * (2 if i == ROUNDS - 1 else 1) + NOISE

@tune(STEP = [1, 2, 4])
@grid(M, cdiv(4, STEP))
kernel add[STEP = 1](x: f32[M, 4], y: inout f32[M, 4]):
    at = program_id(1) * STEP + arange(STEP)
    y[program_id(0), at] += x[program_id(0), at]

@tune(NOISE = [0.001, 0.1, nan, inf], COUNT = [7, 8])
@grid(1)
kernel noisy[NOISE = 0.0, COUNT = 7](x: f32[2, 4], y: out f32[2, 3], count: out i32[]):
    y[:, :] = x[:, :3] + NOISE
    count[...] = COUNT

@tune(BLOCK = [48])
@grid(1)
kernel copy[BLOCK = 256](x: f32[N], y: out f32[N], count: int = 1000):
    for i in range(BLOCK):
        if i < count:
            y[i] = x[i]

@tune(warps = [1])
@hint(warps = 8)
@grid(M)
kernel hinted(x: f32[M, 4], y: out f32[M, 4]):
    y[program_id(0), :] = x[program_id(0), :] * 2

func total(x: f32[M, N]) -> f32[M]:
    return sum(x, axis=1)
)";

struct Tune : testing::Test, Arguments {
  Tune() : Arguments("cuda") {
    mock.millisecondsPerInstruction = 0.001;
    std::filesystem::remove_all(TILE_TEST_CACHE);
    setenv("TILE_CACHE_DIR", TILE_TEST_CACHE, 1);
  }
  ~Tune() override {
    setenv("TILE_CACHE_DIR", "", 1);
    mock.failing = "";
  }

  static tile::Entry open(const char *name = "slow", const tile::Options &options = {}) {
    return tile::Module::fromSource(source, options).value().entry(name).value();
  }
  /// The instructions that each row of a call takes.
  std::uint64_t cost(const tile::Entry &entry, std::int64_t rows, const char *gpu = "cuda") {
    Arguments on(gpu);
    tile::Buffer buffer = tile::Buffer::create(on.device, 16 * rows).value();
    tile::Tensor both(buffer.data(), tile::f32, {rows, 4});
    mock.instructions = 0;
    entry(on.stream, both, both).value();
    return mock.instructions / rows;
  }
  static tile::Entry withRounds(int rounds) {
    return open("slow", {.definitions = {{"ROUNDS", rounds}, {"NOISE", 0}}});
  }
  static std::int64_t integer(const tile::Trial &trial, const char *name) {
    return trial.definitions.at(name).get().as.integer;
  }

  MockState &mock = mockState() = {};
};

TEST_F(Tune, RanksTheSoundCandidates) {
  std::vector<tile::Trial> trials = open().tune(device, x, y).value();
  ASSERT_EQ(trials.size(), 7u);
  EXPECT_EQ(integer(trials[0], "ROUNDS"), 1);
  EXPECT_EQ(integer(trials[1], "ROUNDS"), 20);
  EXPECT_TRUE(trials[2].definitions.empty());
  EXPECT_EQ(integer(trials[3], "ROUNDS"), 40);
  EXPECT_LT(trials[0].milliseconds, trials[1].milliseconds);
  for (const tile::Trial &trial : std::vector(trials.begin() + 4, trials.end()))
    EXPECT_THAT(trial.skipped, HasSubstr("`y` has 0.5 in place of 0.0"));
  EXPECT_EQ(mock.allocations, 0);
  EXPECT_EQ(mock.libraries, 0);
}

TEST_F(Tune, AParameterServesItsGpuAndItsVerySizes) {
  tile::Entry entry = open();
  tile::Buffer buffer = tile::Buffer::create(device, 8 * 16).value();
  tile::Tensor rows(buffer.data(), tile::f32, {8, 4});
  buffer.write(std::vector<float>(32).data(), 8 * 16).value();
  std::uint64_t slow = cost(withRounds(30), 8), fast = cost(withRounds(1), 8);
  ASSERT_LT(fast, slow);
  EXPECT_EQ(cost(entry, 8), slow);
  entry.tune(device, rows, rows).value();
  for (const tile::Entry &each : {entry, open()}) {
    EXPECT_EQ(cost(each, 8), fast);
    EXPECT_EQ(cost(each, 8, "cuda:1"), fast);
    for (int other : {4, 6, 7, 10})
      EXPECT_EQ(cost(each, other), slow);
    EXPECT_EQ(cost(each, 8, "cuda:2"), cost(withRounds(30), 8, "cuda:2"));
  }
  tile::Plan plan = open().prepare(device, rows, rows).value();
  mock.instructions = 0;
  plan.launch(stream, nullptr, rows, rows).value();
  EXPECT_EQ(mock.instructions / 8, fast);
}

TEST_F(Tune, AHintServesItsSizeClass) {
  std::uint64_t slow = cost(open("hinted"), 8);
  std::uint64_t fast = cost(open("hinted", {.hints = {{"warps", 1}}}), 8);
  ASSERT_LT(fast, slow);
  tile::Buffer buffer = tile::Buffer::create(device, 8 * 16).value();
  tile::Tensor rows(buffer.data(), tile::f32, {8, 4});
  open("hinted").tune(device, rows, rows).value();
  for (auto [count, wanted] : {std::pair(8, fast), {5, fast}, {4, slow}, {9, slow}})
    EXPECT_EQ(cost(open("hinted"), count), wanted);
}

/// `BLOCK = 48` wins wherever it is enough, or seems to be.
struct TuneSchedules : Tune {
  TuneSchedules() { from.write(std::vector<float>(4096, 1).data(), 4 * 4096).value(); }
  tile::Arguments of(std::int64_t columns) const {
    return {tile::Tensor(from.data(), tile::f32, {4, columns}),
            tile::Tensor(to.data(), tile::f32, {4})};
  }
  std::uint64_t cost(const tile::Entry &entry, std::int64_t columns) {
    mock.instructions = 0;
    entry(stream, of(columns)).value();
    return mock.instructions;
  }

  tile::Buffer from = tile::Buffer::create(device, 4 * 4096).value(),
               to = tile::Buffer::create(device, 16).value();
};

TEST_F(TuneSchedules, TheWinnerServesTheCallsThatShareItsPlan) {
  tile::Entry entry = open("total");
  std::uint64_t before = cost(entry, 512), smaller = cost(entry, 384);
  std::vector<tile::Trial> trials = entry.tune(device, of(512)).value();
  EXPECT_EQ(std::ranges::count_if(trials, [](auto &each) { return each.hints.empty(); }), 1);
  for (const tile::Trial &trial : trials) {
    EXPECT_EQ(trial.skipped, "");
    EXPECT_GE(trial.milliseconds, trials[0].milliseconds);
    EXPECT_EQ(trial.hints.size(), trial.hints.count("schedule_1"));
  }
  tile::Entry winner = open("total", {.hints = trials[0].hints});
  EXPECT_LE(cost(winner, 512), before);
  for (const tile::Entry &each : {entry, open("total")}) {
    EXPECT_EQ(cost(each, 512), cost(winner, 512));
    EXPECT_EQ(cost(each, 456), cost(winner, 456));
    EXPECT_EQ(cost(each, 384), smaller);
  }
}

TEST_F(TuneSchedules, WhatTheOptionsHintIsLeftAlone) {
  EXPECT_EQ(open("total", {.hints = {{"schedule_1", 1}}}).tune(device, of(512)).value().size(), 1u);
  EXPECT_THAT(open("total", {.hints = {{"schedule", 1}}}).tune(device, of(512)).error().message(),
              HasSubstr("has nothing to tune"));
}

TEST_F(TuneSchedules, SizeClassesShareWhatIsLoaded) {
  constexpr std::string_view twice =
      "func twice(x: f32[4, N], y: out f32[4]):\n  y[...] = 2 * x[:, 0]\n";
  tile::Entry entry = tile::Module::fromSource(twice).value().entry().value();
  for (std::int64_t columns : {8, 12, 100, 1000})
    cost(entry, columns);
  EXPECT_EQ(mock.libraries, 1);
}

struct TuneCopy : Tune {
  TuneCopy() { from.write(std::vector<float>(64, 1).data(), 256).value(); }

  static tile::Tensor view(const tile::Buffer &buffer, std::int64_t length) {
    return {buffer.data(), tile::f32, {length}};
  }
  void tune(const tile::Buffer &output, int length, int count) {
    auto trials =
        open("copy").tune(device, view(from, length), view(output, length), count).value();
    ASSERT_EQ(integer(trials[0], "BLOCK"), 48);
  }
  /// How many elements `launch` copies. It leaves its own count of instructions.
  std::int64_t copied(auto launch) {
    std::vector<float> values(64);
    to.write(values.data(), 256).value();
    mock.instructions = 0;
    launch().value();
    to.read(values.data(), 256).value();
    return std::ranges::count(values, 1);
  }
  std::int64_t call(const tile::Entry &entry, int length, int count) {
    return copied([&] { return entry(stream, view(from, length), view(to, length), count); });
  }
  std::int64_t launch(const tile::Plan &plan, int length, int count) {
    return copied(
        [&] { return plan.launch(stream, nullptr, view(from, length), view(to, length), count); });
  }

  tile::Buffer from = tile::Buffer::create(device, 256).value();
  tile::Buffer to = tile::Buffer::create(device, 256).value();
};

TEST_F(TuneCopy, OtherExtentsGetTheDefaults) {
  call(open("copy"), 40, 99);
  std::uint64_t slow = mock.instructions;
  tune(to, 40, 99);
  EXPECT_EQ(call(open("copy"), 60, 99), 60);
  tile::Plan plan = open("copy").prepare(device, view(from, 40), view(to, 40), 99).value();
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(launch(plan, 60, 99), 60);
    EXPECT_EQ(launch(plan, 40, 99), 40);
    EXPECT_LT(mock.instructions, slow);
  }
}

TEST_F(TuneCopy, OtherIntegersGetTheDefaults) {
  tune(to, 60, 40);
  EXPECT_EQ(call(open("copy"), 60, 56), 56);
  EXPECT_EQ(launch(open("copy").prepare(device, view(from, 60), view(to, 60), 40).value(), 60, 56),
            56);
}

TEST_F(TuneCopy, AWinnerInPlaceServesNoOtherCall) {
  tune(from, 60, 99);
  EXPECT_EQ(call(open("copy"), 60, 99), 60);
  tile::Plan plan = open("copy").prepare(device, view(from, 60), view(from, 60), 99).value();
  plan.launch(stream, nullptr, view(from, 60), view(from, 60), 99).value();
  EXPECT_EQ(launch(plan, 60, 99), 60);
}

TEST_F(TuneCopy, AZeroThatIsNeverWrittenIsMissed) {
  from.write(std::vector<float>(64).data(), 256).value();
  EXPECT_THAT(open("copy").tune(device, view(from, 60), view(to, 60)).value().back().skipped,
              HasSubstr("nan in place of 0.0"));
}

/// Release 0.1.0 tuned both entries of `stored.tile` for 40 elements, and noted only the size
/// class.
TEST_F(TuneCopy, OpensStoredResults) {
  namespace fs = std::filesystem;
  fs::copy(TILE_TEST_STORED "/cache", TILE_TEST_CACHE, fs::copy_options::recursive);
  for (const fs::path &path : fs::recursive_directory_iterator(TILE_TEST_CACHE))
    fs::permissions(path, fs::perms::owner_all);
  std::string warnings;
  tile::Options options{
      .warn = [](void *to, const char *text) { *static_cast<std::string *>(to) += text; },
      .warnContext = &warnings};
  tile::Module module = tile::Module::open(TILE_TEST_STORED "/stored.tile", options).value();
  EXPECT_EQ(call(module.entry("hinted").value(), 60, 99), 60);
  EXPECT_THAT(mock.ptx, HasSubstr(".maxntid 32"));
  EXPECT_EQ(warnings, "");
  // A call checks the winner at its own size, and a plan cannot.
  tile::Entry sized = module.entry("sized").value();
  EXPECT_EQ(call(sized, 60, 99), 60);
  EXPECT_EQ(call(sized, 40, 99), 40);
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(launch(sized.prepare(device, view(from, 50), view(to, 50), 99).value(), 50, 99), 50);
  EXPECT_THAT(warnings, HasSubstr("`sized` runs with its defaults"));
}

TEST_F(Tune, TheModuleRemembersWithoutADisk) {
  setenv("TILE_CACHE_DIR", "", 1);
  tile::Module module = tile::Module::fromSource(source).value();
  module.entry("slow").value().tune(device, x, x).value();
  EXPECT_EQ(cost(module.entry("slow").value(), 2), cost(withRounds(1), 2));
  EXPECT_EQ(cost(open(), 2), cost(withRounds(30), 2));
}

TEST_F(Tune, WhatIsDefinedStays) {
  auto trials = open("slow", {.definitions = {{"ROUNDS", 3}}}).tune(device, x, y).value();
  ASSERT_EQ(trials.size(), 2u);
  EXPECT_TRUE(trials[0].definitions.empty());
  EXPECT_EQ(trials[1].definitions.size(), 1u);
}

TEST_F(Tune, WritesNoArgument) {
  std::vector<float> before{9, 8, 7, 6, 5, 4, 3, 2};
  output.write(before.data(), 32).value();
  tile::Tensor reversed(static_cast<float *>(y.data) + 7, tile::f32, {2, 4}, {-4, -1});
  for (const char *name : {"slow", "add"})
    for (const auto &[from, to] : {std::pair(x, y), {y, y}, {x, reversed}})
      EXPECT_EQ(open(name).tune(device, from, to).value().at(2).skipped, "");
  EXPECT_EQ(result(), before);
}

TEST_F(Tune, AllowsRoundingButNoMore) {
  tile::Tensor gaps(y.data, tile::f32, {2, 3}, {4, 1});
  tile::Tensor count(static_cast<float *>(y.data) + 3, tile::i32, {});
  int timed = 0;
  for (const tile::Trial &trial : open("noisy").tune(device, x, gaps, count).value()) {
    bool sound = trial.definitions.empty() || (trial.definitions.at("NOISE").get().as.real < 0.01 &&
                                               integer(trial, "COUNT") == 7);
    EXPECT_EQ(trial.skipped.empty(), sound) << trial.skipped;
    timed += sound;
  }
  EXPECT_EQ(timed, 2);
}

TEST_F(Tune, NamesWhatStopsIt) {
  std::vector<float> host(8);
  EXPECT_THAT(open().tune(device, x, tile::Tensor(host.data(), tile::f32, {2, 4})),
              FailsWith(TILE_ERROR_ARGUMENT, "argument `y` points to the host's memory"));
  for (const char *function : {"cuLibraryLoadData", "cuMemAlloc_v2", "cuStreamSynchronize"}) {
    mock.failing = function;
    EXPECT_THAT(open().tune(device, x, y), FailsWith(TILE_ERROR_DEVICE, "CUDA error 999"));
  }
  EXPECT_EQ(mock.allocations, 0);
  EXPECT_FALSE(std::filesystem::exists(TILE_TEST_CACHE "/tuned"));
}

} // namespace
} // namespace tilec::test
