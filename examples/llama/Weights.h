//===- Weights.h - Puts Hugging Face's tensors on a device ----------------===//
#pragma once

#include "Config.h"

namespace llama {

/// The weights that `step` takes, by their names in llama.tile.
struct Weights {
  /// `type` is zeros for that of the files. With `int4`, `module` quantises the layers' matrices.
  Weights(const Path &folder, const Config &config, const tile::Stream &stream,
          const tile::Module &module, tile::Type type, bool int4);

  tile::Type type;
  std::map<std::string, tile::Array> arrays;
};

} // namespace llama
