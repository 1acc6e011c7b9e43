//===- Safetensors.h - The file format of model weights -------------------===//
#pragma once

#include "tools/tilec/Array.h"

#include <istream>

namespace tilec::cli {

inline constexpr const char *metadataName = "__metadata__";

/// `metadataName` is among them if the file has any.
Expected<std::vector<std::string>> namesInSafetensors(std::istream &file);

/// Reads only the header and the tensor `name`, as a file may hold a whole model.
Expected<Array> readSafetensors(std::istream &file, const std::string &name);

Expected<std::string> formatSafetensors(NamedArrays arrays);

} // namespace tilec::cli
