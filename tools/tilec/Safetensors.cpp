//===- Safetensors.cpp - The file format of model weights -----------------===//
#include "tools/tilec/Safetensors.h"

#include "runtime/core/Message.h"

#include <nlohmann/json.hpp>

namespace tilec::cli {
namespace {

using core::wrongArgument;
using manifest::ElementType;
using Json = nlohmann::json;

constexpr std::uint64_t lengthBytes = 8, longestHeader = 100'000'000;

std::string readAt(std::istream &file, std::uint64_t offset, std::uint64_t count) {
  std::string bytes(count, '\0');
  file.seekg(std::streamoff(offset)).read(bytes.data(), std::streamsize(count));
  return bytes;
}

/// The format spells `f8e4m3` as `F8_E4M3`, and so on.
std::optional<ElementType> typeOf(const std::string &dtype) {
  std::string name;
  for (unsigned char c : dtype)
    if (c != '_')
      name += char(std::tolower(c));
  return manifest::parseElementType(name);
}

std::string dtypeOf(ElementType type) {
  std::string dtype;
  for (unsigned char c : std::string_view(nameOf(type)))
    dtype += char(std::toupper(c));
  return dtype.starts_with("F8") ? dtype.insert(2, "_") : dtype;
}

std::optional<std::vector<std::int64_t>> naturalsOf(const Json &entry, const char *key) {
  if (!entry.contains(key) || !entry[key].is_array())
    return std::nullopt;
  std::vector<std::int64_t> numbers;
  for (const Json &item : entry[key]) {
    if (!item.is_number_unsigned() || item.get<std::int64_t>() < 0)
      return std::nullopt;
    numbers.push_back(item.get<std::int64_t>());
  }
  return numbers;
}

struct Header {
  Json tensors;
  std::uint64_t start, size; ///< Of the data, and of the file.
};

Expected<Header> readHeader(std::istream &file) {
  std::streamoff size = file.seekg(0, std::ios::end).tellg();
  std::uint64_t length =
      std::get<std::int64_t>(readElement(ElementType::U64, readAt(file, 0, lengthBytes).data()));
  if (!file || length > longestHeader || length > size - lengthBytes)
    return wrongArgument("it is not a .safetensors file or a .npz file, or it stops short");
  Json header = Json::parse(readAt(file, lengthBytes, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return wrongArgument("its header is damaged");
  return Header{std::move(header), lengthBytes + length, std::uint64_t(size)};
}

} // namespace

Expected<std::vector<std::string>> namesInSafetensors(std::istream &file) {
  Expected<Header> header = readHeader(file);
  TILE_TRY(header);
  std::vector<std::string> names;
  for (const auto &item : header->tensors.items())
    names.push_back(item.key());
  return names;
}

Expected<Array> readSafetensors(std::istream &file, const std::string &name) {
  Expected<Header> read = readHeader(file);
  TILE_TRY(read);
  const auto &[header, start, size] = *read;
  if (!header.contains(name))
    return wrongArgument("it has no tensor `", name, "`");

  const Json &entry = header[name];
  auto shape = naturalsOf(entry, "shape"), offsets = naturalsOf(entry, "data_offsets");
  if (!shape || !offsets || offsets->size() != 2 || !entry.contains("dtype") ||
      !entry["dtype"].is_string())
    return wrongArgument("its header is damaged");
  std::string dtype = entry["dtype"];
  std::optional<ElementType> type = typeOf(dtype);
  if (!type)
    return wrongArgument("its elements are `", dtype, "`, which Tile lacks");
  std::uint64_t begin = offsets->front(), end = offsets->back();
  if (byteCount(*type, *shape) != end - begin || begin > end)
    return wrongArgument("the offsets of `", name, "` do not match its shape");
  if (end > size - start)
    return wrongArgument("it stops short of the end of `", name, "`");
  Array array{*type, *shape, false, readAt(file, start + begin, end - begin)};
  if (!file)
    return wrongArgument("reading `", name, "` failed");
  return array;
}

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
