//===- Compile.cpp - tilec FILE, and tilec explain FILE -------------------===//
#include "tools/tilec/Clashes.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Depfile.h"
#include "tools/tilec/Header.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Ptxas.h"
#include "tools/tilec/Slots.h"

#include <filesystem>
#include <iostream>

namespace tilec::cli {
namespace {

Expected<std::string> emit(const CommandLine &line, const tile::Module &module,
                           const std::string &stage) {
  if (line.arguments.empty())
    return module.emit(stage, line.entry).value();
  tile::Entry entry = module.entry(line.entry).value();
  Expected<std::vector<Slot>> examples =
      line.namesCall ? outlineCall(line, entry) : readExamples(line, entry);
  TILE_TRY(examples);
  return entry.emit(line.namesCall ? "call-" + stage : stage, valuesOf(*examples)).value();
}

} // namespace

Status explain(const CommandLine &line) {
  std::string ptxas = line.usesPtxas ? findPtxas() : "";
  tile::Module module = tile::Module::open(line.file, line.options).value();
  Expected<std::string> text = emit(line, module,
                                    !ptxas.empty() ? "explain-ptx"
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
  tile::Module module = tile::Module::open(line.file, line.options).value();
  TILE_TRY(checkOutputs(line, module));
  Expected<std::string> text = emit(line, module, line.stage);
  TILE_TRY(text);
  if (!line.depfile.empty()) {
    bool toFile = !line.output.empty() && line.output != "-";
    Expected<std::string> rule = depfileFor(toFile ? line.output : line.header,
                                            sourcesOf(line, module), line.depfileFormat == "ninja");
    TILE_TRY(rule);
    TILE_TRY(writeOutput(line.depfile, *rule));
  }
  if (line.header.empty())
    return writeOutput(line.output.empty() ? "-" : line.output, *text);

  Expected<std::vector<manifest::Module>> targets = manifest::readModules(*text);
  TILE_TRY(targets);
  if (!line.output.empty())
    TILE_TRY(writeOutput(line.output, *text));
  std::filesystem::path named = line.header == "-" ? line.file : line.header;
  return writeOutput(line.header,
                     headerFor(*text, targets->front().manifest, named.stem().string()));
}

} // namespace tilec::cli
