//===- Output.h - Writing a file whole, or not at all ---------------------===//
#pragma once

#include "runtime/support/Expected.h"

#include <string_view>

namespace tilec::cli {

/// `-` is standard output. On failure, an old file at `path` is left as it was.
Status writeOutput(const std::string &path, std::string_view bytes);

/// Whether two paths lead to one file, which need not exist yet.
bool isSameFile(const std::string &a, const std::string &b);

/// Refuses an output that is the program's own file.
Status checkNotSource(const std::string &output, const std::string &source);

} // namespace tilec::cli
