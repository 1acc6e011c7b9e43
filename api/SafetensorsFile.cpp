//===- SafetensorsFile.cpp - Reads the file format of model weights -------===//
#include "api/SafetensorsFile.h"

#include "api/Convert.h"
#include "runtime/core/Message.h"
#include "support/File.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include <sys/stat.h>
#include <unistd.h>

namespace tilec::api {
namespace {

using core::concat;
using manifest::ElementType;
// The manifest's kind of JSON, so that libtile_runtime holds one parser.
using Json = nlohmann::ordered_json;

constexpr std::uint64_t longestHeader = 100'000'000;
constexpr int deepestHeader = 16;

Error unreadable(const std::string &path, const std::string &why) {
  return {ErrorCode::Io, concat("cannot read `", path, "`: ", why)};
}

/// Leaves the file's position alone, so any number of threads may read at once.
bool readAt(std::FILE *file, std::uint64_t offset, std::uint64_t bytes, void *to) {
  for (std::uint64_t done = 0; done < bytes;) {
    ssize_t got = pread(fileno(file), static_cast<char *>(to) + done, bytes - done, offset + done);
    if (got == 0 || (got < 0 && errno != EINTR))
      return false;
    done += std::max<ssize_t>(got, 0);
  }
  return true;
}

Json parse(std::string_view text) {
  bool isTooDeep = false;
  auto limitDepth = [&](int depth, Json::parse_event_t, Json &) {
    isTooDeep |= depth > deepestHeader;
    return !isTooDeep;
  };
  Json json = Json::parse(text, limitDepth, /*allow_exceptions=*/false);
  return isTooDeep ? Json() : std::move(json);
}

/// Null if there is none.
const Json &member(const Json &json, const char *key) {
  static const Json none;
  return json.contains(key) ? json[key] : none;
}

const std::string &textOf(const Json &json) { return *json.get_ptr<const std::string *>(); }

bool readNaturals(const Json &list, std::vector<std::int64_t> &numbers) {
  for (const Json &item : list)
    numbers.push_back(item.is_number_unsigned() ? item.get<std::int64_t>() : -1);
  return list.is_array() && std::ranges::none_of(numbers, [](auto number) { return number < 0; });
}

/// Fills in `tensor` from its entry in the header, and gives its fault. The data of all the tensors
/// lies from `start` to `size`.
std::string describe(StoredTensor &tensor, const Json &entry, std::uint64_t start,
                     std::uint64_t size) {
  std::vector<std::int64_t> offsets;
  const Json &dtype = member(entry, "dtype");
  if (!readNaturals(member(entry, "shape"), tensor.shape) || !dtype.is_string() ||
      !readNaturals(member(entry, "data_offsets"), offsets) || offsets.size() != 2)
    return concat("its header is damaged at `", tensor.name, "`");
  // The format spells `f8e4m3` as `F8_E4M3`, and so on.
  std::string spelling;
  for (char each : textOf(dtype))
    if (each != '_')
      spelling += each >= 'A' && each <= 'Z' ? char(each - 'A' + 'a') : each;
  std::optional<ElementType> type = manifest::parseElementType(spelling);
  if (!type)
    return concat("the elements of `", tensor.name, "` are `", textOf(dtype),
                  "`, which Tile lacks");
  double count = 1, reach = 1; // The reach bounds an empty tensor's strides too.
  for (std::int64_t extent : tensor.shape) {
    count *= double(extent);
    reach *= double(std::max<std::int64_t>(extent, 1));
  }
  if (reach >= 0x1p49 || std::int64_t(count) * bytesOf(*type) != offsets[1] - offsets[0])
    return concat("the offsets of `", tensor.name, "` do not match its shape");
  if (std::uint64_t(offsets[1]) > size - start)
    return concat("it stops short of the end of `", tensor.name, "`");
  tensor.type = *type;
  tensor.count = std::uint64_t(count);
  tensor.offset = start + offsets[0];
  return "";
}

bool isFolder(const std::string &path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

} // namespace

Status StoredTensor::read(std::uint64_t first, std::uint64_t number, ElementType as,
                          void *to) const {
  if (as != type && !(isFloat(as) && isFloat(type)))
    return core::wrongArgument("the `", nameOf(type), "` elements of `", name, "` in `", path,
                               "` cannot become `", nameOf(as), "`");
  std::uint64_t bytes = number * bytesOf(type);
  std::string stored(as == type ? 0 : bytes, '\0');
  if (!readAt(file.get(), offset + first * bytesOf(type), bytes, as == type ? to : stored.data()))
    return unreadable(path, concat("reading `", name, "` failed"));
  if (as != type)
    convertFloats(type, stored.data(), as, to, number);
  return {};
}

Expected<Safetensors> Safetensors::open(const std::string &path) {
  Safetensors opened;
  opened.path = path;
  if (isFolder(path)) {
    opened.path += path.ends_with('/') ? "model.safetensors" : "/model.safetensors";
    std::string index = opened.path + ".index.json";
    if (access(opened.path.c_str(), F_OK) != 0 && access(index.c_str(), F_OK) == 0)
      opened.path = index;
  }
  TILE_TRY(opened.path.ends_with(".index.json") ? opened.addIndexed(opened.path)
                                                : opened.addFile(opened.path));
  return opened;
}

Status Safetensors::addFile(const std::string &name) {
  std::FILE *stream = std::fopen(name.c_str(), "rbe");
  if (!stream)
    return fileError("read", name);
  std::shared_ptr<std::FILE> file(stream, std::fclose);
  struct stat status{};
  if (fstat(fileno(stream), &status) != 0 || !S_ISREG(status.st_mode))
    return unreadable(name, "it is not a regular file");
  std::uint64_t size = status.st_size, length = 0;
  if (!readAt(stream, 0, sizeof(length), &length) || length > longestHeader ||
      length + sizeof(length) > size)
    return unreadable(name, "it is not a .safetensors file, or it stops short");
  std::string text(length, '\0');
  const Json header = readAt(stream, sizeof(length), length, text.data()) ? parse(text) : Json();
  if (!header.is_object())
    return unreadable(name, "its header is damaged");

  for (const auto &[key, entry] : *header.get_ptr<const Json::object_t *>()) {
    if (key == "__metadata__") {
      for (auto note = entry.begin(); entry.is_object() && note != entry.end(); ++note)
        metadata[note.key()] = note->is_string() ? textOf(*note) : note->dump();
      continue;
    }
    auto place = std::ranges::lower_bound(tensors, key, {}, &StoredTensor::name);
    if (place != tensors.end() && place->name == key)
      return unreadable(name, concat("`", key, "` is in `", place->path, "` too"));
    StoredTensor tensor{.name = key, .path = name, .file = file};
    tensor.fault = describe(tensor, entry, sizeof(length) + length, size);
    tensors.insert(place, std::move(tensor));
  }
  return {};
}

Status Safetensors::addIndexed(const std::string &index) {
  Expected<std::string> text = readFile(index, longestHeader);
  TILE_TRY(text);
  const Json json = parse(*text), &files = member(json, "weight_map");
  if (!files.is_object())
    return unreadable(index, "it is not JSON with a `weight_map`, or it stops short");
  std::vector<std::string> added;
  for (const Json &file : files) {
    if (!file.is_string() || textOf(file).find('/') != std::string::npos)
      return unreadable(index, "its `weight_map` must name files that lie beside it");
    if (std::ranges::count(added, textOf(file)) == 0)
      TILE_TRY(addFile(index.substr(0, index.rfind('/') + 1) + added.emplace_back(textOf(file))));
  }
  return {};
}

Expected<const StoredTensor *> Safetensors::find(const std::string &name) const {
  auto found = std::ranges::lower_bound(tensors, name, {}, &StoredTensor::name);
  if (found == tensors.end() || found->name != name)
    return core::wrongArgument("cannot read `", path, "`: it has no tensor `", name, "`");
  if (!found->fault.empty())
    return unreadable(found->path, found->fault);
  return &*found;
}

} // namespace tilec::api
