//===- Clashes.cpp - Refuses outputs that would destroy other files -------===//
#include "tools/tilec/Clashes.h"

#include "runtime/core/Message.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/TensorFile.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

namespace tilec::cli {
namespace {

using core::wrongArgument;

struct Output {
  TensorPath file;
  std::string argument; ///< That is saved there, if any.
};

bool overwrites(const Output &output, const std::string &input) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(input, ignored) &&
         isSameFile(output.file.path, std::filesystem::absolute(input, ignored));
}

Status checkInputs(const Output &output, const CommandLine &line,
                   const std::vector<std::string> &sources) {
  auto refuse = [&](const auto &...what) {
    return wrongArgument("writing `", output.file.path, "` would overwrite ", what...);
  };
  for (const std::string &source : sources)
    if (overwrites(output, source))
      return &source == sources.data() ? refuse("the program itself")
                                       : refuse("`", source, "`, which the program imports");
  // An argument may go back to the very place that it came from.
  if (auto own = line.arguments.find(output.argument); own != line.arguments.end())
    if (TensorPath from = toRead(own->second);
        overwrites(output, from.path) && from.name == output.file.name)
      return {};
  for (const auto &[name, value] : line.arguments)
    if (!parseValue(value) && overwrites(output, toRead(value).path))
      return refuse("the file that `", name, "` is read from; name another");
  return {};
}

Status checkPair(const Output &a, const Output &b) {
  if (!isSameFile(a.file.path, b.file.path))
    return {};
  if (a.argument.empty() || b.argument.empty())
    return wrongArgument("two outputs would be written to `", b.file.path, "`");
  if (a.file.format != b.file.format || a.file.name == b.file.name)
    return wrongArgument("two arguments would be saved to `", a.file.path,
                         a.file.name.empty() ? "" : ":", a.file.name, "`");
  // Replacing a file parts it from its hard links, so each would get only some of the tensors.
  if (a.file.path != b.file.path)
    return wrongArgument("`", a.file.path, "` and `", b.file.path,
                         "` are one file; spell them alike");
  return {};
}

Status checkArchive(const Output &archive, const std::vector<Output> &outputs) {
  for (const std::string &name : namesIn(archive.file.path))
    if (std::ranges::none_of(outputs, [&](const Output &output) {
          return output.file.path == archive.file.path && output.file.name == name;
        }))
      return wrongArgument("writing `", archive.file.path, "` would lose its `", name,
                           "`; save to another file, or delete this one first");
  return {};
}

} // namespace

std::vector<std::string> sourcesOf(const CommandLine &line, const tile::Module &module) {
  std::vector<std::string> sources{line.file};
  // A compiled module has no such stage, and reads no other file.
  tile::Result<std::string> imports = module.emit("imports");
  std::istringstream text(imports ? *imports : "");
  for (std::streamsize length = 0; text >> length && text.ignore();)
    text.read(sources.emplace_back(length, '\0').data(), length);
  return sources;
}

Status checkOutputs(const CommandLine &line, const tile::Module &module) {
  std::vector<Output> outputs;
  for (const std::string &path :
       {line.output, line.header, line.depfile, std::string(line.counters ? "-" : "")})
    if (!path.empty())
      outputs.push_back({{path}});
  for (const auto &[name, text] : line.saves)
    outputs.push_back({toWrite(text, name), name});

  std::vector<std::string> sources = sourcesOf(line, module);
  for (const Output &output : outputs) {
    TILE_TRY(checkInputs(output, line, sources));
    for (const Output *earlier = outputs.data(); earlier != &output; ++earlier)
      TILE_TRY(checkPair(*earlier, output));
  }
  for (const Output &output : outputs)
    if (!output.argument.empty())
      TILE_TRY(checkArchive(output, outputs));
  return {};
}

} // namespace tilec::cli
