//===- Checkpoint.h - Reads config.json and model.safetensors -------------===//
#pragma once

#include "Files.h"

namespace gpt2 {

using Shape = std::vector<std::int64_t>;

struct Config {
  explicit Config(const Path &file);

  std::int64_t layers, heads, width, hidden, context, vocabulary;
  double epsilon;
  int lastToken; ///< The one that ends a text, or -1.
};

class Weights {
public:
  explicit Weights(Path file);

  /// The elements of the tensor `name`, which must have this shape.
  std::vector<float> read(const std::string &name, const Shape &shape);
  /// The file's header, which lists its tensors and holds its metadata.
  const Json &contents() const { return header; }

private:
  Path file;
  std::ifstream stream;
  Json header;
  std::uint64_t dataStart, dataBytes;
};

} // namespace gpt2
