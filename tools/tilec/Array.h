//===- Array.h - A dense tensor on the host -------------------------------===//
#pragma once

#include "manifest/Element.h"
#include "support/Expected.h"

#include <map>
#include <vector>

namespace tilec::cli {

struct Array {
  manifest::ElementType type = manifest::ElementType::F32;
  std::vector<std::int64_t> shape;
  bool columnMajor = false;
  std::string bytes;

  std::size_t size() const { return bytes.size() / bytesOf(type); }
  std::vector<std::int64_t> strides() const;
  /// By position in memory.
  manifest::Scalar get(std::size_t index) const;
  void set(std::size_t index, manifest::Scalar value);
};

using NamedArrays = std::map<std::string, Array>;

/// The bytes that such an array takes, or nothing if no machine has that many.
std::optional<std::size_t> byteCount(manifest::ElementType type,
                                     const std::vector<std::int64_t> &shape);

/// `kind` is `zeros`, `ones`, `rand` or `randn`.
Expected<Array> generate(std::string_view kind, manifest::ElementType type,
                         std::vector<std::int64_t> shape, std::uint64_t seed);

/// Refuses an integer that does not fit, and floats where integers are wanted.
Expected<Array> convert(Array array, manifest::ElementType type);

Array toRowMajor(Array array);

/// Its type, shape, range and first elements, on one line.
std::string summarise(const Array &array);

} // namespace tilec::cli
