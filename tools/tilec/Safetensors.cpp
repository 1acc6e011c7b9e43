//===- Safetensors.cpp - Writes the file format of model weights ----------===//
#include "tools/tilec/Safetensors.h"

#include "runtime/core/Message.h"

#include <nlohmann/json.hpp>

namespace tilec::cli {
namespace {

using core::wrongArgument;
using manifest::ElementType;
using Json = nlohmann::json;

constexpr std::uint64_t lengthBytes = 8;

/// The format spells `f8e4m3` as `F8_E4M3`, and so on.
std::string dtypeOf(ElementType type) {
  std::string dtype;
  for (unsigned char c : std::string_view(nameOf(type)))
    dtype += char(std::toupper(c));
  return dtype.starts_with("F8") ? dtype.insert(2, "_") : dtype;
}

} // namespace

Expected<std::string> formatSafetensors(NamedArrays arrays) try {
  if (arrays.contains(metadataName))
    return wrongArgument("the format keeps the name `", metadataName, "` for itself");
  Json header = Json::object();
  std::string file;
  // Wide elements come first, so that each tensor is aligned with no gap, which is forbidden.
  for (int bytes : {8, 4, 2, 1})
    for (auto &[name, array] : arrays)
      if (int(bytesOf(array.type)) == bytes) {
        header[name] = {{"dtype", dtypeOf(array.type)},
                        {"shape", array.shape},
                        {"data_offsets", {file.size(), file.size() + array.bytes.size()}}};
        file += toRowMajor(std::move(array)).bytes;
      }
  std::string text = header.dump(), length(lengthBytes, '\0');
  text.append(-text.size() % lengthBytes, ' ');
  writeElement(ElementType::U64, std::int64_t(text.size()), length.data());
  return std::move(file.insert(0, length + text));
} catch (const Json::type_error &) {
  return wrongArgument("the name of a tensor is not UTF-8");
}

} // namespace tilec::cli
