//===- Inspect.h - What an editor shows of a file -------------------------===//
#pragma once

#include "runtime/core/Module.h"

namespace tilec::jit {

/// As `frontend::inspect`, for the first of `files`. The others stand in for those on the disk.
std::string inspect(std::vector<manifest::SourceFile> files, const core::Options &options);

} // namespace tilec::jit
