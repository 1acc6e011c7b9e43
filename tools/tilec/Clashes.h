//===- Clashes.h - Refuses outputs that would destroy other files ---------===//
#pragma once

#include "tools/tilec/CommandLine.h"

namespace tilec::cli {

/// The files that were read for `module`: its own, and then all that it imports.
std::vector<std::string> sourcesOf(const CommandLine &line, const tile::Module &module);

/// Refuses, before anything is compiled or written, an output that is also an input or another
/// output, or that would replace tensors which are not being saved.
Status checkOutputs(const CommandLine &line, const tile::Module &module);

} // namespace tilec::cli
