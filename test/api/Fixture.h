//===- Fixture.h - A small kernel behind the public API -------------------===//
#pragma once

#include <gmock/gmock.h>
#include <numeric>
#include <tile/tile.hpp>

namespace tilec::test {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view scaleSource = R"(
@grid(M)
kernel scale[T = f32, W = 4, SHIFT = 0](x: T[M, W], y: out T[M, W], by: f32 = 2.0):
    y[program_id(0), :] = x[program_id(0), :] * by + SHIFT
)";

inline tile::Entry scale(const tile::Settings &definitions = {}) {
  return tile::Module::fromSource(scaleSource).value().entry("scale", definitions).value();
}

/// Twice `x`, by way of two kernels and a temporary.
inline const std::string twiceSource = std::string(scaleSource) + R"(
func twice(x: f32[M, 4], by: f32 = 0.5) -> f32[M, 4]:
    more = empty([M, 4], f32)
    scale(x, more, 4.0)
    return more * by
)";

inline tile::Entry twice() {
  return tile::Module::fromSource(twiceSource).value().entry("twice").value();
}

/// Hopper spreads a row of this length over a cluster of 8.
constexpr std::int64_t longRow = 131072;
constexpr std::string_view longRowSource = R"(
@grid(1)
kernel center(x: inout i32[131072]):
    row = x[:]
    x[:] = row - max(row)
)";

/// Runs that on 0, 1, 2 and so on, and checks the values.
inline tile::Result<void> centerLongRow(const tile::Stream &stream, const tile::Device &device,
                                        std::string_view text = longRowSource) {
  std::vector<int> row(longRow), wanted(longRow);
  std::iota(row.begin(), row.end(), 0);
  std::iota(wanted.begin(), wanted.end(), 1 - longRow);
  tile::Buffer buffer = tile::Buffer::create(device, 4 * longRow).value();
  buffer.write(row.data(), 4 * longRow).value();
  tile::Entry entry = tile::Module::fromSource(text).value().entry().value();
  tile::Result<void> done = entry(stream, tile::Tensor(buffer.data(), tile::i32, {longRow}));
  buffer.read(row.data(), 4 * longRow).value();
  EXPECT_EQ(row == wanted, bool(done));
  return done;
}

/// `y` gets `x` times the bitwise or of `count` scalars, each of which takes 8 bytes.
inline std::string withScalars(int count) {
  std::string scalars, body;
  for (int i = 0; i < count; ++i) {
    scalars += ", s" + std::to_string(i) + (i == count - 1 ? ": i64 = 2" : ": i64 = 0");
    body += "    by |= s" + std::to_string(i) + "\n";
  }
  return "@grid(1)\nkernel many(x: f32[2, 4], y: out f32[2, 4]" + scalars +
         "):\n    by = i64(0)\n" + body + "    y[:, :] = x[:, :] * f32(by)\n";
}

/// `x` holds 0 to 7 and `y` has room for as many, both as 2 x 4.
struct Arguments {
  explicit Arguments(const std::string &name) : device(tile::Device::open(name).value()) {
    std::vector<float> ramp(8);
    std::iota(ramp.begin(), ramp.end(), 0.0F);
    input.write(ramp.data(), 32).value();
  }
  std::vector<float> result() const {
    std::vector<float> values(8);
    output.read(values.data(), 32).value();
    return values;
  }

  tile::Device device;
  tile::Stream stream = tile::Stream::create(device).value();
  tile::Buffer input = tile::Buffer::create(device, 32).value();
  tile::Buffer output = tile::Buffer::create(device, 32).value();
  tile::Tensor x{input.data(), tile::f32, {2, 4}}, y{output.data(), tile::f32, {2, 4}};
};

inline const auto doubled = ElementsAre(0, 2, 4, 6, 8, 10, 12, 14);

MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << (arg ? "which succeeded" : arg.error().message());
  return !arg && arg.error().code() == code &&
         arg.error().message().find(text) != std::string::npos;
}

} // namespace tilec::test
