//===- Compile.cpp - tilec FILE, and tilec explain FILE -------------------===//
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"

namespace tilec::cli {

Status compile(const CommandLine &line) {
  TILE_TRY(checkNotSource(line.output, line.file));
  tile::Module module = tile::Module::open(line.file, line.options).value();
  return writeOutput(line.output, module.emit(line.stage, line.entry).value());
}

} // namespace tilec::cli
