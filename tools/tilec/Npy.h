//===- Npy.h - NumPy's file format ----------------------------------------===//
#pragma once

#include "tools/tilec/Array.h"

namespace tilec::cli {

inline constexpr std::string_view npyMagic = "\x93NUMPY";

/// Reads versions 1 to 3, in either byte order. Fortran order stays as it is.
Expected<Array> parseNpy(std::string file);

/// Widens the types that NumPy lacks to `f32`.
std::string formatNpy(Array array);

} // namespace tilec::cli
