//===- Npz.h - NumPy's zip files of .npy files ----------------------------===//
#pragma once

#include "tools/tilec/Array.h"

#include <istream>

namespace tilec::cli {

inline bool startsAsZip(std::string_view start) {
  return start.starts_with("PK\3\4") || start.starts_with("PK\5\6");
}

/// Without their `.npy`.
Expected<std::vector<std::string>> namesInNpz(std::istream &file);

/// Reads only the directory and the tensor `name`, which may be stored or deflated.
Expected<Array> readNpz(std::istream &file, const std::string &name);

/// Stores each as `formatNpy` gives it.
Expected<std::string> formatNpz(NamedArrays arrays);

} // namespace tilec::cli
