//===- Files.h - Reads the files of a model's folder ----------------------===//
#pragma once

#include <nlohmann/json.hpp>
#include <tile/tile.hpp>

#include <filesystem>

namespace example {

using Json = nlohmann::json;
using Path = std::filesystem::path;
using Shape = std::vector<std::int64_t>;

[[noreturn]] void fail(const Path &file, const std::string &problem);

std::string readFile(const Path &file);
/// With no byte-order mark, and with `\n` for each `\r\n`.
std::string readText(const Path &file);
/// It must be an object.
Json readJson(const Path &file);

/// Fails unless `json` lacks each key of `choices`, or has the same value for it.
void requireChoices(const Path &file, const Json &json, const Json &choices);
/// `json[key]`, which must be a whole number of a size that a model might have.
std::int64_t sizeIn(const Path &file, const Json &json, const std::string &key);

/// Fails unless `weights`, which came from `file`, has a tensor `name` of this shape.
void requireShape(const Path &file, const tile::Safetensors &weights, const std::string &name,
                  const Shape &shape);
/// The elements of such a tensor.
std::vector<float> readFloats(const Path &file, const tile::Safetensors &weights,
                              const std::string &name, const Shape &shape);

} // namespace example
