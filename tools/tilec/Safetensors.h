//===- Safetensors.h - The file format of model weights -------------------===//
#pragma once

#include "tools/tilec/Array.h"

#include <istream>

namespace tilec::cli {

/// Reads only the header and the tensor `name`, as a file may hold a whole model.
Expected<Array> readSafetensors(std::istream &file, const std::string &name);

} // namespace tilec::cli
