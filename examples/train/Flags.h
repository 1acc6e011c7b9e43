//===- Flags.h - The command line -----------------------------------------===//
#pragma once

#include "examples/common/CommandLine.h"

#include <cstdint>

namespace train {

extern const char *const usage;

/// What fixes a model. In `Flags`, 0 is a size that was not given.
struct Sizes {
  std::int64_t layers = 0, heads = 0, width = 0, context = 0;
};

/// A size's name is both its option and its key in a checkpoint's metadata.
struct SizeField {
  const char *name;
  std::int64_t Sizes::*member;
  std::int64_t most;
};
inline constexpr SizeField sizeFields[] = {{"layers", &Sizes::layers, 64},
                                           {"heads", &Sizes::heads, 256},
                                           {"width", &Sizes::width, 16384},
                                           {"context", &Sizes::context, 65536}};

struct Flags {
  std::string text, from, output = "model.safetensors", plot = "loss.svg";
  std::string device = "auto", arch, type;
  Sizes sizes;
  std::int64_t batch = 0, steps = 1000, warmup = 20, saveEvery = 500, seed = 0;
  double rate = 2e-3, decay = 0.1;
  bool deterministic = false;
};

Flags parse(const std::vector<std::string> &words);

} // namespace train
