//===- Files.h - Opens the files of a model's folder ----------------------===//
#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace gpt2 {

using Json = nlohmann::json;
using Path = std::filesystem::path;

[[noreturn]] inline void fail(const Path &file, const std::string &problem) {
  throw std::runtime_error(file.string() + ": " + problem);
}

inline std::ifstream openFile(const Path &file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || !std::filesystem::is_regular_file(file))
    fail(file, "there is no such file, or it cannot be read");
  return stream;
}

inline Json readJson(const Path &file) {
  Json json = Json::parse(openFile(file), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object())
    fail(file, "it is not a JSON object, or it stops short");
  return json;
}

} // namespace gpt2
