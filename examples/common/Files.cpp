//===- Files.cpp - Reads the files of a model's folder --------------------===//
#include "Files.h"

#include <fstream>
#include <numeric>

namespace example {

void fail(const Path &file, const std::string &problem) {
  throw std::runtime_error(file.string() + ": " + problem);
}

std::string readFile(const Path &file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || std::filesystem::is_directory(file))
    fail(file, "there is no such file, or it cannot be read");
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (stream.read(block.data(), block.size()).gcount() > 0)
    bytes.append(block.data(), stream.gcount());
  if (stream.bad())
    fail(file, "reading it failed");
  return bytes;
}

std::string readText(const Path &file) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  std::string bytes = readFile(file), text;
  for (std::size_t i = bytes.starts_with(mark) ? mark.size() : 0; i < bytes.size(); ++i)
    if (bytes[i] != '\r' || bytes[i + 1] != '\n')
      text += bytes[i];
  return text;
}

Json readJson(const Path &file) {
  Json json = Json::parse(readFile(file), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object())
    fail(file, "it is not a JSON object, or it stops short");
  return json;
}

void requireChoices(const Path &file, const Json &json, const Json &choices) {
  for (const auto &[key, choice] : choices.items())
    if (json.value(key, choice) != choice)
      fail(file, "`" + key + "` must be " + choice.dump() + ", not " + json[key].dump());
}

std::int64_t sizeIn(const Path &file, const Json &json, const std::string &key) {
  Json size = json.value(key, Json());
  if (!size.is_number_integer() || size < 1 || size > 100'000'000)
    fail(file, "`" + key + "` must be a whole number from 1 to 100000000");
  return size;
}

void requireShape(const Path &file, const tile::Safetensors &weights, const std::string &name,
                  const Shape &shape) {
  if (Shape found = weights.describe(name).value().shape; found != shape)
    fail(file, "`" + name + "` has the shape " + Json(found).dump() + ", where the model needs " +
                   Json(shape).dump());
}

std::vector<float> readFloats(const Path &file, const tile::Safetensors &weights,
                              const std::string &name, const Shape &shape) {
  requireShape(file, weights, name, shape);
  std::vector<float> values(
      std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
  weights.read(values.data(), values.size() * sizeof(float), name, tile::f32).value();
  return values;
}

} // namespace example
