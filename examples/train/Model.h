//===- Model.h - Runs train.tile ------------------------------------------===//
#pragma once

#include "Checkpoint.h"

#include <tile/tile.hpp>

namespace train {

class Model {
public:
  /// Makes room on the device for the func's arguments. `flags` must give every size and the type.
  Model(const Flags &flags, const tile::Device &device);
  Model(const Model &) = delete;

  /// Of the weights and moments, as the func's signature has them.
  Shapes shapes() const;
  void write(const Checkpoint &checkpoint);
  Tensors read() const;

  /// Compiles, and captures one step as a graph.
  void compile();
  /// Gives the loss on `batch`, and then updates the weights.
  float step(const std::string &batch);

private:
  tile::Stream stream;
  tile::Entry entry;
  tile::Arguments arguments;
  std::map<std::string, tile::Array> arrays; ///< Every tensor argument, by name.
  std::vector<std::string> stateNames;
  std::optional<tile::Graph> graph;
};

} // namespace train
