//===- Config.h - Reads config.json ---------------------------------------===//
#pragma once

#include "examples/common/Files.h"

#include <set>

namespace llama {

using namespace example;

struct Config {
  /// Refuses a model that llama.tile does not compute, and names what stands in the way.
  explicit Config(const Path &folder);

  std::int64_t layers, width, hidden, heads, groups, depth, vocabulary;
  std::int64_t context; ///< The most tokens that it reads.
  double epsilon;
  bool isTied;              ///< The embedding gives the logits too.
  std::vector<float> rates; ///< The angle by which each pair of a head turns for each position.
  std::set<int> lastTokens; ///< Each of these ends an answer.
};

} // namespace llama
