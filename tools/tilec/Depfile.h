//===- Depfile.h - The rule that tells a build what an output depends on --===//
#pragma once

#include "support/Expected.h"

#include <vector>

namespace tilec::cli {

/// Make and Ninja spell some characters differently; CMake reads Ninja's spelling.
Expected<std::string> depfileFor(const std::string &target, const std::vector<std::string> &sources,
                                 bool forNinja);

} // namespace tilec::cli
