//===- Flags.h - The command line -----------------------------------------===//
#pragma once

#include "examples/common/CommandLine.h"

#include <cstdint>
#include <optional>

namespace llama {

extern const char *const usage;

struct Flags {
  std::string model, type, device = "auto", arch, logits;
  std::vector<std::string> prompts;
  std::optional<std::string> system;
  std::int64_t tokens = 256, batch = 16, chunk = 256, cache = 0, topK = 0, seed = 0;
  double temperature = 0, topP = 1;
  bool raw = false, int4 = false, ids = false, time = false;
};

Flags parse(const std::vector<std::string> &words);

} // namespace llama
