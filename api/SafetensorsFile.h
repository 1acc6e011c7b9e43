//===- SafetensorsFile.h - Reads the file format of model weights ---------===//
//
// A file holds the length of a JSON header, that header, and then the tensors:
//
//   {"x": {"dtype": "BF16", "shape": [3, 4], "data_offsets": [0, 24]}}
//
// A large model is several such files, and an index that says which has what:
//
//   {"weight_map": {"x": "model-00001-of-00002.safetensors"}}
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Value.h"
#include "support/Expected.h"

#include <cstdio>
#include <map>
#include <memory>
#include <vector>

namespace tilec::api {

struct StoredTensor {
  std::string name, path;
  /// Why it cannot be read, if so. That does not stand in the way of the others.
  std::string fault;
  manifest::ElementType type = manifest::ElementType::U8;
  std::vector<std::int64_t> shape;
  std::shared_ptr<std::FILE> file;
  std::uint64_t offset = 0, count = 0;

  /// Reads `number` elements, from element `first` on. Floats may be read `as` other floats.
  Status read(std::uint64_t first, std::uint64_t number, manifest::ElementType as, void *to) const;
};

class Safetensors {
public:
  /// `path` is a file, an index, or a folder that has either under its usual name.
  static Expected<Safetensors> open(const std::string &path);

  Expected<const StoredTensor *> find(const std::string &name) const;

  std::vector<StoredTensor> tensors; ///< In the order of their names.
  std::map<std::string, std::string> metadata;

private:
  Status addFile(const std::string &file);
  Status addIndexed(const std::string &index);

  std::string path;
};

} // namespace tilec::api
