//===- Checkpoint.h - Reads GPT-2's folder --------------------------------===//
#pragma once

#include "examples/common/Tokenizer.h"

namespace gpt2 {

using namespace example;

struct Config {
  explicit Config(const Path &file);

  std::int64_t layers, heads, width, hidden, context, vocabulary;
  double epsilon;
  int lastToken; ///< The one that ends a text, or -1.
};

/// From vocab.json and merges.txt. Every token must be below `vocabulary`.
Tokenizer readTokenizer(const Path &folder, std::int64_t vocabulary);

class Weights {
public:
  explicit Weights(Path file);

  /// The elements of the tensor `name`, which must have this shape.
  std::vector<float> read(const std::string &name, const Shape &shape) const;

private:
  Path file;
  tile::Safetensors tensors;
  std::string prefix; ///< Of every name, in some files.
};

} // namespace gpt2
