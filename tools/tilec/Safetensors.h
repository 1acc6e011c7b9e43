//===- Safetensors.h - Writes the file format of model weights ------------===//
#pragma once

#include "tools/tilec/Array.h"

namespace tilec::cli {

inline constexpr const char *metadataName = "__metadata__";

Expected<std::string> formatSafetensors(NamedArrays arrays);

} // namespace tilec::cli
