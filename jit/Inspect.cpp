//===- Inspect.cpp - What an editor shows of a file -----------------------===//
#include "jit/Inspect.h"

#include "frontend/Inspect.h"
#include "jit/Imports.h"
#include "jit/PackedIr.h"

namespace tilec::jit {

std::string inspect(std::vector<manifest::SourceFile> files, const core::Options &options) {
  const manifest::SourceFile first = files.front(); // Each import moves the others.
  return frontend::inspect(*makeContext(), first.text, first.name,
                           importsFromDisk(files, options.includeFolders), options.definitions);
}

} // namespace tilec::jit
