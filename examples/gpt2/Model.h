//===- Model.h - Runs gpt2.tile -------------------------------------------===//
#pragma once

#include "Checkpoint.h"

#include <tile/tile.hpp>

namespace gpt2 {

class Model {
public:
  /// Puts the weights on the device as `type`, compiles, and captures one step as a graph.
  Model(const Config &config, const Weights &weights, const tile::Device &device, tile::Type type,
        const tile::Options &options);
  Model(const Model &) = delete;

  /// Begins a text, whose first steps will read `prompt`.
  void start(std::vector<int> prompt);
  /// Reads one more token, and gives the next: the prompt's, or else the likeliest.
  int step();
  /// The last step's.
  std::vector<float> logits() const;

private:
  /// Each of these adds the next argument of the func.
  tile::Buffer addArgument(tile::Type type, const Shape &shape);
  void addWeights(const std::vector<float> &values, const Shape &shape);

  Config config;
  tile::Type type;
  tile::Stream stream;
  tile::Arguments arguments;
  std::vector<tile::Buffer> buffers;
  std::optional<tile::Buffer> tokens, position, scores;
  std::optional<tile::Graph> graph;
  int steps = 0;
};

} // namespace gpt2
