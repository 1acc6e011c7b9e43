//===- Model.h - Runs llama.tile ------------------------------------------===//
#pragma once

#include "Flags.h"
#include "Weights.h"

#include <span>

namespace llama {

/// The tokens on a page of the cache.
inline constexpr std::int64_t pageTokens = 16;

/// What a model is to have room for.
struct Capacity {
  std::int64_t sequences, tokens; ///< In a step.
  std::int64_t pages, pagesEach;  ///< In the cache, and for one sequence.
};

/// The new tokens of one sequence in a step.
struct Piece {
  int request; ///< With the position, it decides the draw.
  int past;    ///< How many tokens are in the cache already.
  std::span<const int> tokens, pages;
};

class Model {
public:
  Model(const Flags &flags, const Config &config, const tile::Device &device, Capacity capacity);

  /// Adds the pieces to the cache, and gives the token that was chosen to follow each.
  std::vector<int> step(std::span<const Piece> pieces);
  /// Appends the last step's logits for one piece.
  void appendLogits(std::size_t piece, std::vector<float> &to) const;

  /// Over the steps so far, without the time to compile them.
  struct Timing {
    std::int64_t steps = 0, tokens = 0;
    double milliseconds = 0;
  };
  Timing reading, decoding;

private:
  const tile::Graph &graphFor(std::int64_t sequences, std::int64_t tokens);

  Capacity capacity;
  std::int64_t vocabulary;
  tile::Stream stream;
  tile::Module module;
  tile::Settings parameters;
  std::map<std::string, tile::Value> scalars;
  std::map<std::string, tile::Array> arrays;
  /// All that changes between steps, which therefore takes one copy.
  tile::Array inputs;
  std::map<std::pair<std::int64_t, std::int64_t>, tile::Graph> graphs;
};

} // namespace llama
