//===- Compile.cpp - tilec FILE, and tilec explain FILE -------------------===//
#include "tools/tilec/Commands.h"
#include "tools/tilec/Header.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Ptxas.h"
#include "tools/tilec/Slots.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

namespace tilec::cli {
namespace {

Expected<std::string> emit(const CommandLine &line, const std::string &stage) {
  tile::Module module = tile::Module::open(line.file, line.options).value();
  if (line.arguments.empty())
    return module.emit(stage, line.entry).value();
  tile::Entry entry = module.entry(line.entry).value();
  Expected<std::vector<Slot>> examples = readExamples(line, entry);
  TILE_TRY(examples);
  return entry.emit(stage, valuesOf(*examples)).value();
}

/// As Make and Ninja read a path.
Expected<std::string> escaped(const std::string &path) {
  if (path.find_first_of("\n\r:") != std::string::npos)
    return core::wrongArgument("a depfile cannot name `", path,
                               "`, which has a colon or a line break");
  std::string text;
  for (char each : std::filesystem::absolute(path).string())
    text += each == '$' ? "$$" : std::string(each == ' ' || each == '#', '\\') + each;
  return text;
}

Expected<std::string> depfileFor(const std::string &target, const manifest::Manifest &manifest) {
  Expected<std::string> rule = escaped(target);
  TILE_TRY(rule);
  *rule += ":";
  for (const manifest::SourceFile &source : manifest.sources) {
    Expected<std::string> path = escaped(source.name);
    TILE_TRY(path);
    *rule += " " + *path;
  }
  return *rule + "\n";
}

} // namespace

Status explain(const CommandLine &line) {
  std::string ptxas = line.usesPtxas ? findPtxas() : "";
  Expected<std::string> text = emit(line, !ptxas.empty() ? "explain-ptx"
                                          : line.json    ? "explain-json"
                                                         : "explain");
  TILE_TRY(text);
  if (ptxas.empty())
    return writeOutput("-", *text);
  Expected<report::Explanation> explanation = report::readExplanation(*text);
  TILE_TRY(explanation);
  if (Status counted = countRegisters(ptxas, *explanation); !counted)
    std::cerr << "tilec: warning: " << counted.error().message << "\n";
  return writeOutput("-", line.json ? toJson(*explanation) : toText(*explanation));
}

Status compile(const CommandLine &line) {
  std::vector<std::string> paths;
  for (const std::string &path : {line.output, line.header, line.depfile}) {
    if (path.empty())
      continue;
    TILE_TRY(checkNotSource(path, line.file));
    if (std::ranges::any_of(paths, [&](auto &other) { return isSameFile(path, other); }))
      return core::wrongArgument("two outputs would be written to `", path, "`");
    paths.push_back(path);
  }
  Expected<std::string> text = emit(line, line.stage);
  TILE_TRY(text);
  if (line.header.empty() && line.depfile.empty())
    return writeOutput(line.output.empty() ? "-" : line.output, *text);

  Expected<std::vector<manifest::Module>> targets = manifest::readModules(*text);
  TILE_TRY(targets);
  const manifest::Manifest &manifest = targets->front().manifest;
  if (!line.depfile.empty()) {
    Expected<std::string> rule = depfileFor(paths.front(), manifest);
    TILE_TRY(rule);
    TILE_TRY(writeOutput(line.depfile, *rule));
  }
  if (!line.output.empty())
    TILE_TRY(writeOutput(line.output, *text));
  if (line.header.empty())
    return {};
  std::filesystem::path named = line.header == "-" ? line.file : line.header;
  return writeOutput(line.header, headerFor(*text, manifest, named.stem().string()));
}

} // namespace tilec::cli
