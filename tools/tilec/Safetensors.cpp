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
constexpr std::size_t namesShown = 8;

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

Error noSuchTensor(const Json &header, const std::string &name) {
  std::vector<std::string> names;
  for (auto item = header.begin(); item != header.end() && names.size() < namesShown; ++item)
    names.push_back(item.key());
  std::size_t others = header.size() - names.size();
  return wrongArgument(name.empty() ? "add `:NAME` for one of its tensors"
                                    : core::concat("it has no tensor `", name, "`"),
                       "; it has ", names.empty() ? "none" : core::listOf(names),
                       others ? core::concat(" and ", others, " more") : "");
}

} // namespace

Expected<Array> readSafetensors(std::istream &file, const std::string &name) {
  std::streamoff size = file.seekg(0, std::ios::end).tellg();
  std::uint64_t length =
      std::get<std::int64_t>(readElement(ElementType::U64, readAt(file, 0, lengthBytes).data()));
  if (!file || length > longestHeader || length > size - lengthBytes)
    return wrongArgument("it is not a .safetensors file, or it stops short");
  Json header = Json::parse(readAt(file, lengthBytes, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return wrongArgument("its header is damaged");
  header.erase("__metadata__");
  if (!header.contains(name))
    return noSuchTensor(header, name);

  const Json &entry = header[name];
  auto shape = naturalsOf(entry, "shape"), offsets = naturalsOf(entry, "data_offsets");
  if (!shape || !offsets || offsets->size() != 2 || !entry.contains("dtype") ||
      !entry["dtype"].is_string())
    return wrongArgument("its header is damaged");
  std::string dtype = entry["dtype"];
  std::optional<ElementType> type = typeOf(dtype);
  if (!type)
    return wrongArgument("its elements are `", dtype, "`, which Tile lacks");
  std::uint64_t start = lengthBytes + length, begin = offsets->front(), end = offsets->back();
  if (byteCount(*type, *shape) != end - begin || begin > end)
    return wrongArgument("the offsets of `", name, "` do not match its shape");
  if (end > size - start)
    return wrongArgument("it stops short of the end of `", name, "`");
  Array array{*type, *shape, false, readAt(file, start + begin, end - begin)};
  if (!file)
    return wrongArgument("reading `", name, "` failed");
  return array;
}

} // namespace tilec::cli
