//===- Checkpoint.cpp - A run's state, and its safetensors file -----------===//
#include "Checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

namespace train {
namespace {

constexpr float largestWeight = 1e4;

bool isMoment(const std::string &name) { return name.ends_with("_m") || name.ends_with("_v"); }

bool allBelow(const std::vector<float> &values, float limit) {
  return std::ranges::all_of(values, [=](float value) { return std::abs(value) < limit; });
}

} // namespace

Checkpoint Checkpoint::random(const Sizes &sizes, const Shapes &shapes, std::uint64_t seed) {
  Checkpoint made{.sizes = sizes};
  std::mt19937_64 bits(seed);
  std::normal_distribution<float> normal(0, 0.02);
  for (const auto &[name, shape] : shapes) {
    std::vector<float> values(
        std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
    if (!isMoment(name))
      std::ranges::generate(values, [&] { return name.starts_with("gain") ? 1 : normal(bits); });
    made.tensors[name] = {shape, std::move(values)};
  }
  return made;
}

Sizes Checkpoint::readSizes(const Path &file, const Sizes &given) {
  std::map<std::string, std::string> metadata = tile::Safetensors::open(file).value().metadata();
  Sizes sizes;
  for (const SizeField &field : sizeFields) {
    std::string name = field.name;
    const std::string &text = metadata[name];
    std::int64_t &size = sizes.*field.member, wanted = given.*field.member;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || *end || size < 1 || size > field.most)
      fail(file, "it is not a checkpoint of this model: its metadata gives no `" + name + "`");
    if (wanted != 0 && wanted != size)
      fail(file, "it was made with `--" + name + " " + std::to_string(size) + "`, not " +
                     std::to_string(wanted));
  }
  return sizes;
}

Checkpoint Checkpoint::read(const Path &file, const Sizes &sizes, const Shapes &shapes) {
  tile::Safetensors weights = tile::Safetensors::open(file).value();
  Checkpoint found{.sizes = sizes};
  for (const auto &[name, shape] : shapes)
    found.tensors[name] = {shape, readFloats(file, weights, name, shape)};
  Shape steps = weights.describe("losses").value().shape;
  if (steps.size() != 1 || steps[0] > INT32_MAX)
    fail(file, "it has no tensor `losses` of one axis");
  found.losses = readFloats(file, weights, "losses", steps);
  if (!found.isSound())
    fail(file, "it holds a NaN, an infinity or a huge weight");
  return found;
}

void Checkpoint::write(const Path &file) const {
  Json header;
  for (const SizeField &field : sizeFields)
    header["__metadata__"][field.name] = std::to_string(sizes.*field.member);
  std::vector<std::string_view> parts;
  std::size_t end = 0;
  auto add = [&](const std::string &name, const Shape &shape, const std::vector<float> &values) {
    std::size_t begin = std::exchange(end, end + values.size() * sizeof(float));
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {begin, end}}};
    parts.emplace_back(reinterpret_cast<const char *>(values.data()), end - begin);
  };
  for (const auto &[name, tensor] : tensors)
    add(name, tensor.shape, tensor.values);
  add("losses", {std::ssize(losses)}, losses);

  // The header's length comes first, and spaces after the header align the tensors.
  std::string text = header.dump();
  text.append(-text.size() % sizeof(std::uint64_t), ' ');
  std::uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char *>(&length), sizeof(length));
  parts.insert(parts.begin(), text);
  replaceFile(file, parts);
}

bool Checkpoint::isSound() const {
  return allBelow(losses, INFINITY) && std::ranges::all_of(tensors, [](const auto &named) {
           return allBelow(named.second.values, isMoment(named.first) ? INFINITY : largestWeight);
         });
}

} // namespace train
