//===- CommandLine.h - What the user asked tilec to do --------------------===//
#pragma once

#include "support/Expected.h"

#include <span>
#include <tile/tile.hpp>

namespace tilec::cli {

using Assignments = std::map<std::string, std::string>;

struct CommandLine {
  enum class Action { Compile, Explain, Run, Tune, Bench, Lsp, Help, Version };
  Action action = Action::Compile;
  std::string file;
  std::string entry; ///< Names with commas between them; empty for all.
  tile::Options options;

  std::string output, header, depfile, depfileFormat = "make", stage = "ptx";
  bool json = false, usesPtxas = true;

  std::string device = "auto";
  Assignments arguments, saves; ///< When compiling, the arguments are those of `--like`.
  bool namesCall = false;       ///< Some argument was given without `--like`.
  bool counters = false;
};

extern const char *const usage;

/// `words` does not hold the program's name.
Expected<CommandLine> parseCommandLine(std::span<const std::string> words);

/// A number, `true`, `false`, `None` or an element type.
std::optional<tile::Value> parseValue(std::string_view text);

} // namespace tilec::cli
