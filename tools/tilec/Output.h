//===- Output.h - Writing a file whole, or not at all ---------------------===//
#pragma once

#include "support/Expected.h"

#include <string_view>

namespace tilec::cli {

/// `-` is standard output. A link is followed, and a name of an open descriptor, such as
/// `/dev/stdout`, is written where that stands. On failure, an old file is left as it was.
Status writeOutput(const std::string &path, std::string_view bytes);

/// Fails if anything that was sent to standard output, as by a kernel's `print`, is lost.
Status flushStandardOutput();

/// Whether two paths lead to one file, which need not exist yet.
bool isSameFile(const std::string &a, const std::string &b);

} // namespace tilec::cli
