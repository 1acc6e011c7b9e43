//===- Checkpoint.h - A run's state, and its safetensors file -------------===//
#pragma once

#include "Files.h"
#include "Flags.h"

namespace train {

struct Tensor {
  Shape shape;
  std::vector<float> values;
};

/// The weights and their moments, by their names in train.tile.
using Tensors = std::map<std::string, Tensor>;
using Shapes = std::map<std::string, Shape>;

struct Checkpoint {
  Sizes sizes;
  Tensors tensors;
  std::vector<float> losses; ///< One for each step so far.

  /// A model that has taken no step.
  static Checkpoint random(const Sizes &sizes, const Shapes &shapes, std::uint64_t seed);
  /// The sizes in a file's metadata, which must agree with those that were `given`.
  static Sizes readSizes(const Path &file, const Sizes &given);
  static Checkpoint read(const Path &file, const Sizes &sizes, const Shapes &shapes);

  void write(const Path &file) const;
  /// Whether all is finite, and no weight is beyond reason. The loss alone cannot tell: huge
  /// weights overflow a norm's squares, which makes its output 0 and the loss that of guessing.
  bool isSound() const;
};

} // namespace train
