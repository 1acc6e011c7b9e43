//===- Imports.h - Parses a file and all that it imports ------------------===//
#pragma once

#include "frontend/Frontend.h"
#include "frontend/syntax/Ast.h"

namespace tilec::frontend {

/// Fills `file`, in which an imported file's items stand once, after its first `import`. What it
/// throws points into the sources that `file` then holds.
void parseWithImports(File &file, std::string_view text, std::string_view name,
                      const ImportReader &readImport);

} // namespace tilec::frontend
