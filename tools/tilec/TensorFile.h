//===- TensorFile.h - Tensors in files of any format ----------------------===//
#pragma once

#include "tools/tilec/Array.h"

namespace tilec::cli {

/// `FILE`, or `FILE:NAME` in a file of several tensors.
struct TensorPath {
  enum class Format { Npy, Npz, Safetensors };
  std::string path, name;
  Format format = Format::Npy; ///< What its suffix says, in either case.
};

TensorPath toRead(const std::string &text);
/// In a file of several tensors, the name defaults to the argument's.
TensorPath toWrite(const std::string &text, const std::string &argument);

/// A file's first bytes decide its format.
Expected<Array> readTensor(const TensorPath &file);

/// All that a readable file of several tensors holds, be it a tensor or not. Nothing for another.
std::vector<std::string> namesIn(const std::string &path);

/// A .npy file takes one tensor.
Status writeTensors(const TensorPath &file, NamedArrays arrays);

} // namespace tilec::cli
