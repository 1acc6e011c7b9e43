//===- Commands.h - What tilec does ---------------------------------------===//
#pragma once

#include "tools/tilec/CommandLine.h"

namespace tilec::cli {

// These return their own errors, and throw the library's as `tile::Error`.

Status compile(const CommandLine &line);
Status explain(const CommandLine &line);
Status run(const CommandLine &line);
Status tune(const CommandLine &line);
Status bench(const CommandLine &line);

} // namespace tilec::cli
