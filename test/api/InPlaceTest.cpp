//===- InPlaceTest.cpp - One view as several arguments, on every device ---===//
#include "test/api/Fixture.h"

namespace tilec::test {
namespace {

constexpr std::string_view source = R"(
@grid(cdiv(N, 1024))
kernel relay(a: inout i32[N], b: inout i32[N]):
    i = program_id(0) * 1024 + arange(1024)
    a[i] = a[i] + 1
    b[i] = b[i] * 2
    a[i] = a[i] + b[i]

@grid(cdiv(N, 1024))
kernel convert(x: i32[N], y: inout f32[N]):
    i = program_id(0) * 1024 + arange(1024)
    y[i] = x[i]
    y[i] = bitcast(x[i], f32) + 1

func turn(x: i32[N]) -> f32[N]:
    return flip(x, axis=0)

func pair(a: inout i32[N], b: inout i32[N]):
    a[...] += 1
    b[...] *= 2

func count(a: inout i32[N]) -> i32[N]:
    a[...] += 1
    return flip(a, axis=0)
)";

constexpr int length = 5000;

/// A device and a target. `integers` holds 0, 1, 2 and so on, and `floats` is the same memory.
struct InPlace : testing::TestWithParam<std::pair<const char *, const char *>> {
  void SetUp() override {
    tile::Result<tile::Device> device = tile::Device::open(GetParam().first);
    if (!device)
      GTEST_SKIP() << device.error().message();
    stream = tile::Stream::create(*device).value();
    buffer = tile::Buffer::create(*device, 4 * length).value();
    integers.data = floats.data = buffer->data();
    refill();
  }
  void refill() {
    buffer->write(sequence<int>([](int i) { return i; }).data(), 4 * length).value();
  }

  static tile::Module module() {
    return tile::Module::fromSource(source, {.arch = GetParam().second}).value();
  }
  /// From source, and compiled ahead of time.
  static std::vector<tile::Entry> entries(const std::string &name) {
    return {module().entry(name).value(),
            tile::Module::fromSource(module().emit("ptx", name).value()).value().entry().value()};
  }
  template <typename T>
  static std::vector<T> sequence(auto element) {
    std::vector<T> values(length);
    for (int i = 0; i < length; ++i)
      values[i] = T(element(i));
    return values;
  }
  template <typename T>
  void expectAndRefill(auto element) {
    std::vector<T> values(length);
    buffer->read(values.data(), 4 * length).value();
    EXPECT_EQ(values, sequence<T>(element));
    refill();
  }

  std::optional<tile::Stream> stream;
  std::optional<tile::Buffer> buffer;
  tile::Tensor integers{nullptr, tile::i32, {length}}, floats{nullptr, tile::f32, {length}};
};
INSTANTIATE_TEST_SUITE_P(Api, InPlace,
                         testing::Values(std::pair("interp", ""), std::pair("sim", "sm_90a"),
                                         std::pair("sim", "sm_80"), std::pair("cuda", ""),
                                         std::pair("cuda", "sm_80")));

TEST_P(InPlace, AKernelSeesItsStoresThroughEitherName) {
  for (const tile::Entry &relay : entries("relay")) {
    relay(*stream, integers, integers).value();
    expectAndRefill<int>([](int i) { return 4 * (i + 1); });
  }
}

TEST_P(InPlace, AKernelSeesItsStoresAsAnotherType) {
  for (const tile::Entry &convert : entries("convert")) {
    convert(*stream, integers, floats).value();
    expectAndRefill<float>([](int i) { return i + 1; });
  }
}

TEST_P(InPlace, AFuncReadsAnotherTypeAsItWasAtTheCall) {
  for (const tile::Entry &turn : entries("turn")) {
    turn(*stream, integers, floats).value();
    expectAndRefill<float>([](int i) { return length - 1 - i; });
  }
}

TEST_P(InPlace, AFuncRefusesToWriteOneViewTwice) {
  for (const char *name : {"pair", "count"}) {
    tile::Entry entry = module().entry(name).value();
    EXPECT_THAT(entry(*stream, integers, integers),
                FailsWith(TILE_ERROR_ARGUMENT, "pass a separate tensor for each"));
  }
  expectAndRefill<int>([](int i) { return i; });
}

TEST_P(InPlace, AFuncWritesViewsThatInterleave) {
  tile::Tensor even(integers.data, tile::i32, {length / 4}, {2});
  tile::Tensor odd(static_cast<int *>(integers.data) + 1, tile::i32, {length / 4}, {4});
  module().entry("pair").value()(*stream, even, odd).value();
  expectAndRefill<int>(
      [](int i) { return i % 4 == 1 ? 2 * i : i + (i % 2 == 0 && i < length / 2); });
}

} // namespace
} // namespace tilec::test
