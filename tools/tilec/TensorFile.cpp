//===- TensorFile.cpp - Tensors in files of any format --------------------===//
#include "tools/tilec/TensorFile.h"

#include "api/Dlpack.h"
#include "runtime/core/Message.h"
#include "support/File.h"
#include "tools/tilec/Npy.h"
#include "tools/tilec/Npz.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Safetensors.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <tile/tile.hpp>

namespace tilec::cli {
namespace {

using core::wrongArgument;
using Format = TensorPath::Format;

/// Splits after the first suffix of a file of several tensors.
TensorPath splitAtSuffix(const std::string &text) {
  std::string lower;
  for (unsigned char each : text + ":")
    lower += char(std::tolower(each));
  std::size_t npz = lower.find(".npz:"), safetensors = lower.find(".safetensors:");
  if (npz == safetensors)
    return {text};
  std::size_t colon = lower.find(':', std::min(npz, safetensors));
  return {text.substr(0, colon), text.substr(std::min(colon + 1, text.size())),
          npz < safetensors ? Format::Npz : Format::Safetensors};
}

std::string startOf(std::istream &file) {
  std::string start(npyMagic.size(), '\0');
  file.read(start.data(), std::streamsize(start.size()));
  file.clear();
  return start;
}

Error noSuchTensor(std::vector<std::string> names, const std::string &name) {
  constexpr std::size_t shown = 8;
  std::size_t others = names.size() - std::min(names.size(), shown);
  names.resize(names.size() - others);
  return wrongArgument(name.empty() ? "add `:NAME` for one of its tensors"
                                    : core::concat("it has no tensor `", name, "`"),
                       "; it has ", names.empty() ? "none" : core::listOf(names),
                       others ? core::concat(" and ", others, " more") : "");
}

Expected<Array> blame(const TensorPath &file, Expected<Array> array) {
  return array ? std::move(array)
               : wrongArgument("cannot read `", file.path, "`: ", array.error().message);
}

Expected<Array> fromNpz(std::istream &file, const std::string &name) {
  Expected<std::vector<std::string>> names = namesInNpz(file);
  TILE_TRY(names);
  if (std::ranges::count(*names, name) == 0)
    return noSuchTensor(*names, name);
  return readNpz(file, name);
}

Expected<Array> fromSafetensors(const TensorPath &file) try {
  tile::Safetensors tensors = tile::Safetensors::open(file.path).value();
  if (std::vector<std::string> names = tensors.names(); std::ranges::count(names, file.name) == 0)
    return blame(file, noSuchTensor(names, file.name));
  tile::Tensor stored = tensors.describe(file.name).value();
  Array array{*manifest::fromDlpack(stored.type), stored.shape};
  array.bytes.resize(*byteCount(array.type, array.shape));
  tensors.read(array.bytes.data(), array.bytes.size(), file.name).value();
  return array;
} catch (const tile::Error &error) {
  return wrongArgument(error.message());
}

} // namespace

TensorPath toRead(const std::string &text) {
  std::error_code ignored;
  TensorPath bySuffix = splitAtSuffix(text);
  if (std::filesystem::exists(text, ignored))
    return bySuffix.path == text ? bySuffix : TensorPath{text};
  for (std::size_t colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1))
    if (std::filesystem::is_regular_file(text.substr(0, colon), ignored))
      return {text.substr(0, colon), text.substr(colon + 1)};
  return bySuffix;
}

TensorPath toWrite(const std::string &text, const std::string &argument) {
  TensorPath file = splitAtSuffix(text);
  if (file.format != Format::Npy && file.name.empty())
    file.name = argument;
  return file;
}

Expected<Array> readTensor(const TensorPath &file) {
  if (file.format == Format::Npy && file.name.empty() && namesIn(file.path).empty()) {
    Expected<std::string> bytes = readFile(file.path);
    TILE_TRY(bytes);
    return blame(file, parseNpy(std::move(*bytes)));
  }
  std::ifstream stream(file.path, std::ios::binary);
  if (!stream)
    return fileError("read", file.path);
  std::string start = startOf(stream);
  if (stream.tellg() < 0)
    return blame(file, wrongArgument("a file of several tensors cannot come through a pipe"));
  if (start == npyMagic)
    return blame(file, wrongArgument("it is a .npy file, whose one tensor has no name"));
  return startsAsZip(start) ? blame(file, fromNpz(stream, file.name)) : fromSafetensors(file);
}

std::vector<std::string> namesIn(const std::string &path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return {};
  if (std::ifstream file(path, std::ios::binary); startsAsZip(startOf(file))) {
    Expected<std::vector<std::string>> names = namesInNpz(file);
    return names ? *names : std::vector<std::string>();
  }
  tile::Result<tile::Safetensors> tensors = tile::Safetensors::open(path);
  if (!tensors)
    return {};
  std::vector<std::string> names = tensors->names();
  if (!tensors->metadata().empty())
    names.emplace_back(metadataName);
  return names;
}

Status writeTensors(const TensorPath &file, NamedArrays arrays) {
  Expected<std::string> bytes = file.format == Format::Npy
                                    ? formatNpy(std::move(arrays.begin()->second))
                                : file.format == Format::Npz ? formatNpz(std::move(arrays))
                                                             : formatSafetensors(std::move(arrays));
  if (!bytes)
    return wrongArgument("cannot write `", file.path, "`: ", bytes.error().message);
  return writeOutput(file.path, *bytes);
}

} // namespace tilec::cli
