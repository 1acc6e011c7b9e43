//===- WeightsTest.cpp - Arrays and safetensors files through tile.hpp ----===//
#include "test/api/Fixture.h"

#include <cmath>
#include <filesystem>
#include <fstream>

namespace tilec::test {
namespace {

namespace fs = std::filesystem;

template <typename T>
std::string bytesOf(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
std::vector<T> contentsOf(const tile::Array &array) {
  std::vector<T> values(array.buffer.bytes() / sizeof(T));
  array.buffer.read(values.data(), array.buffer.bytes()).value();
  return values;
}

struct Weights : testing::Test {
  Weights() { fs::create_directory(folder); }
  ~Weights() override { fs::remove_all(folder); }

  std::string write(const std::string &name, const std::string &contents) const {
    std::ofstream(folder / name, std::ios::binary) << contents;
    return folder / name;
  }
  std::string write(const std::string &name, const std::string &header,
                    const std::string &data) const {
    return write(name, bytesOf<std::uint64_t>({header.size()}) + header + data);
  }
  /// A file whose one tensor is a vector.
  template <typename T>
  std::string writeOne(const std::string &file, const std::string &name, const std::string &dtype,
                       const std::vector<T> &values) const {
    return write(file,
                 "{\"" + name + R"(": {"dtype": ")" + dtype + R"(", "shape": [)" +
                     std::to_string(values.size()) + R"(], "data_offsets": [0, )" +
                     std::to_string(values.size() * sizeof(T)) + "]}}",
                 bytesOf(values));
  }

  fs::path folder = fs::path(testing::TempDir()) / ("tile-weights-" + std::to_string(getpid()));
  tile::Device device = tile::Device::open("interp").value();
};

TEST_F(Weights, AnArrayHasRoomForItsShape) {
  tile::Array array = tile::Array::create(device, tile::bf16, {3, 5}).value();
  EXPECT_EQ(array.buffer.bytes(), 30u);
  EXPECT_EQ(array.data, array.buffer.data());
  EXPECT_EQ(tile::Array::create(device, tile::f64, {}).value().buffer.bytes(), 8u);
  EXPECT_EQ(tile::Array::create(device, tile::i32, {INT64_MAX, 0}).value().buffer.bytes(), 0u);
  EXPECT_FALSE(tile::Array::create(device, tile::i32, {1LL << 32, 1LL << 32}));
  EXPECT_THAT(tile::Array::create(device, tile::i32, {2, -1}),
              FailsWith(TILE_ERROR_ARGUMENT, "an extent of -1 on axis 1"));
  EXPECT_THAT(tile::Array::create(device, tile::Type{}, {2}),
              FailsWith(TILE_ERROR_ARGUMENT, "a type that Tile lacks"));
}

TEST_F(Weights, GoFromAFileIntoACall) {
  std::string path = write("a", R"({"__metadata__": {"format": "pt", "step": "7"},
      "x": {"dtype": "BF16", "shape": [1, 4], "data_offsets": [1, 9]},
      "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [0, 1]}})",
                           "\1" + bytesOf<std::uint16_t>({0x3f80, 0xc000, 0x3f00, 0}));
  tile::Safetensors file = tile::Safetensors::open(path).value();
  EXPECT_THAT(file.names(), ElementsAre("flag", "x"));
  EXPECT_THAT(file.metadata(),
              ElementsAre(testing::Pair("format", "pt"), testing::Pair("step", "7")));
  EXPECT_THAT(file.describe("x")->shape, ElementsAre(1, 4));
  EXPECT_EQ(file.load(device, "x")->type.code, TILE_TYPE_BFLOAT);
  EXPECT_THAT(contentsOf<char>(file.load(device, "flag").value()), ElementsAre(1));

  tile::Stream stream = tile::Stream::create(device).value();
  tile::Array y = scale().run(stream, file.load(device, "x", tile::f32).value()).value()[0];
  EXPECT_THAT(contentsOf<float>(y), ElementsAre(2, -4, 1, 0));
}

TEST_F(Weights, RoundToNearestEven) {
  std::vector<float> values = {1 + 0x1p-8F, 1 + 0x3p-8F, 1 + 0x1.1p-8F, -3.4e38F, NAN};
  auto file = tile::Safetensors::open(writeOne("a", "x", "F32", values)).value();
  EXPECT_THAT(contentsOf<std::uint16_t>(file.load(device, "x", tile::bf16).value()),
              ElementsAre(0x3f80, 0x3f82, 0x3f81, 0xff80, 0x7fff));
  EXPECT_THAT(contentsOf<std::uint16_t>(file.load(device, "x", tile::f16).value()),
              ElementsAre(0x3c04, 0x3c0c, 0x3c04, 0xfc00, 0x7fff));
}

TEST_F(Weights, ALongTensorArrivesWholeAtItsOffset) {
  std::vector<std::uint16_t> halves((1 << 22) + 77);
  std::vector<std::uint32_t> wanted(halves.size()), read(halves.size());
  for (std::size_t i = 0; i < halves.size(); ++i) {
    halves[i] = i % 30011;
    wanted[i] = halves[i] << 16;
  }
  auto file = tile::Safetensors::open(writeOne("a", "x", "BF16", halves)).value();
  file.read(read.data(), 4 * read.size(), "x", tile::f32).value();
  EXPECT_TRUE(read == wanted);

  wanted.insert(wanted.begin(), 5);
  tile::Array array = tile::Array::create(device, tile::f32, {std::ssize(wanted)}).value();
  array.buffer.write(wanted.data(), 4).value();
  file.loadInto(array.buffer, 4, "x", tile::f32).value();
  EXPECT_TRUE(contentsOf<std::uint32_t>(array) == wanted);
}

TEST_F(Weights, AFolderHasOneFileOrAnIndex) {
  EXPECT_THAT(tile::Safetensors::open(folder),
              FailsWith(TILE_ERROR_IO, "model.safetensors`: No such"));
  writeOne<int>("one", "b", "I32", {1, 2});
  std::string index = write("model.safetensors.index.json",
                            "\xef\xbb\xbf{\"weight_map\":\r\n{\"b\": \"one\", \"a\": \"two\"}}");
  EXPECT_THAT(tile::Safetensors::open(folder), FailsWith(TILE_ERROR_IO, "two`: No such file"));
  writeOne<int>("two", "a", "I32", {3});
  for (const std::string &path : {folder.string(), index}) {
    tile::Safetensors file = tile::Safetensors::open(path).value();
    EXPECT_THAT(file.names(), ElementsAre("a", "b"));
    EXPECT_THAT(contentsOf<int>(file.load(device, "a").value()), ElementsAre(3));
    EXPECT_THAT(contentsOf<int>(file.load(device, "b").value()), ElementsAre(1, 2));
  }
  writeOne<int>("two", "b", "I32", {3});
  EXPECT_THAT(tile::Safetensors::open(index), FailsWith(TILE_ERROR_IO, "one` too"));
  write("model.safetensors.index.json", R"({"weight_map": {"a": "sub/one"}})");
  EXPECT_THAT(tile::Safetensors::open(index), FailsWith(TILE_ERROR_IO, "that lie beside it"));
  write("model.safetensors.index.json", R"({"weight_m)");
  EXPECT_THAT(tile::Safetensors::open(index), FailsWith(TILE_ERROR_IO, "it stops short"));
  writeOne<int>("model.safetensors", "c", "I32", {});
  EXPECT_THAT(tile::Safetensors::open(folder)->names(), ElementsAre("c"));
}

TEST_F(Weights, RefuseWhatDoesNotFit) {
  std::string path = writeOne<int>("a", "x", "I32", {1, 2});
  tile::Safetensors file = tile::Safetensors::open(path).value();
  tile::Buffer buffer = tile::Buffer::create(device, 11).value();
  int room = 0;
  EXPECT_THAT(file.load(device, "y"), FailsWith(TILE_ERROR_ARGUMENT, "it has no tensor `y`"));
  EXPECT_THAT(file.load(device, "x", tile::f32),
              FailsWith(TILE_ERROR_ARGUMENT, "cannot become `f32`"));
  EXPECT_THAT(file.loadInto(buffer, 4, "x"),
              FailsWith(TILE_ERROR_ARGUMENT, "do not fit at offset 4"));
  EXPECT_THAT(file.read(&room, 4, "x"), FailsWith(TILE_ERROR_ARGUMENT, "takes 8 bytes, not 4"));
  EXPECT_THAT(file.read(nullptr, 8, "x"), FailsWith(TILE_ERROR_ARGUMENT, "a null pointer"));

  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_THAT(file.load(device, "x"), FailsWith(TILE_ERROR_IO, "reading `x` failed"));
  EXPECT_THAT(tile::Safetensors::open(path)->describe("x"),
              FailsWith(TILE_ERROR_IO, "it stops short of the end of `x`"));
  EXPECT_THAT(tile::Safetensors::open(write("b", "{\"x\": ", "")),
              FailsWith(TILE_ERROR_IO, "its header is damaged"));
}

} // namespace
} // namespace tilec::test
