//===- Model.cpp - Runs gpt2.tile -----------------------------------------===//
#include "Model.h"

#include "examples/common/Device.h"

#include <algorithm>
#include <bit>

// The text of gpt2.tile, which the build embeds.
extern const unsigned char modelSource[];
extern const unsigned long modelSourceSize;

namespace gpt2 {
namespace {

/// Rounds to nearest even.
std::uint16_t toBf16(float value) {
  auto bits = std::bit_cast<std::uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// Appends the transpose of `matrix`, a band of rows at a time so that they stay in the cache.
void appendTransposed(const std::vector<float> &matrix, std::size_t rows, std::vector<float> &to) {
  constexpr std::size_t band = 8;
  std::size_t columns = matrix.size() / rows, start = to.size();
  to.resize(start + matrix.size());
  for (std::size_t first = 0; first < rows; first += band)
    for (std::size_t column = 0; column < columns; ++column)
      for (std::size_t row = first; row < std::min(first + band, rows); ++row)
        to[start + column * rows + row] = matrix[row * columns + column];
}

} // namespace

Model::Model(const Config &config, const Weights &weights, const tile::Device &device,
             tile::Type type, const tile::Options &options)
    : config(config), type(type), stream(tile::Stream::create(device).value()) {
  auto [layers, heads, width, hidden, context, vocabulary, epsilon, lastToken] = config;
  auto addOne = [&](const std::string &name, const Shape &shape) {
    addWeights(weights.read(name, shape), shape);
  };
  // Hugging Face's matrices have a column for each output, and `linear` wants a row.
  auto addStacked = [&](const std::string &name, Shape shape) {
    std::vector<float> all;
    for (int i = 0; i < layers; ++i)
      appendTransposed(weights.read("h." + std::to_string(i) + "." + name, shape), shape[0], all);
    shape.push_back(layers);
    addWeights(all, {shape.rbegin(), shape.rend()});
  };
  addOne("wte.weight", {vocabulary, width});
  addOne("wpe.weight", {context, width});
  const std::pair<std::string, Shape> parts[] = {
      {"ln_1", {width}}, {"attn.c_attn", {width, 3 * width}}, {"attn.c_proj", {width, width}},
      {"ln_2", {width}}, {"mlp.c_fc", {width, hidden}},       {"mlp.c_proj", {hidden, width}}};
  for (const auto &[name, shape] : parts) {
    addStacked(name + ".weight", shape);
    addStacked(name + ".bias", {shape.back()});
  }
  addOne("ln_f.weight", {width});
  addOne("ln_f.bias", {width});
  addArgument(type, {layers, heads, context, width / heads}); // Keys.
  addArgument(type, {layers, heads, context, width / heads}); // Values.
  tokens = addArgument(tile::i32, {context + 1});
  position = addArgument(tile::i32, {});
  scores = addArgument(tile::f32, {vocabulary});

  // The other parameters come from the arguments.
  std::string_view source(reinterpret_cast<const char *>(modelSource), modelSourceSize);
  tile::Module module = tile::Module::fromSource(source, options, "gpt2.tile").value();
  graph = captureCall(stream, module.entry("step", {{"EPS", epsilon}}).value(), arguments);
}

tile::Buffer Model::addArgument(tile::Type type, const Shape &shape) {
  tile::Array array = tile::Array::create(stream.device(), type, shape).value();
  buffers.push_back(array.buffer);
  arguments.emplace_back(tile::Tensor(array));
  return buffers.back();
}

void Model::addWeights(const std::vector<float> &values, const Shape &shape) {
  tile::Buffer buffer = addArgument(type, shape);
  if (type.bits == 32)
    return buffer.write(values.data(), values.size() * sizeof(float)).value();
  std::vector<std::uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(), toBf16);
  buffer.write(halves.data(), halves.size() * sizeof(halves[0])).value();
}

void Model::start(std::vector<int> prompt) {
  prompt.resize(config.context + 1, -1);
  tokens->write(prompt.data(), prompt.size() * sizeof(int)).value();
  steps = 0;
  position->write(&steps, sizeof(steps)).value();
}

int Model::step() {
  graph->launch(stream).value();
  int next = 0;
  tokens->read(&next, sizeof(next), ++steps * sizeof(next)).value();
  return next;
}

std::vector<float> Model::logits() const {
  std::vector<float> values(config.vocabulary);
  scores->read(values.data(), values.size() * sizeof(float)).value();
  return values;
}

} // namespace gpt2
