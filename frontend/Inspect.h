//===- Inspect.h - What an editor shows of a file -------------------------===//
//
// The answer is a JSON object. A place is its "file", "line" and "column", as in a `Place`.
//
//   parsed     whether the file and its imports are free of syntax errors
//   mistakes   each a place in the file itself, with "tag", "message" and "notes", which are places
//              with a "message"
//   sightings  each a place in any of those files, with "code", which is lines of Tile, and perhaps
//              "about", which is prose, and "definition", which is a place
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/Frontend.h"

namespace tilec::frontend {

/// Checks each of the file's own entries, with those of `definitions` that it takes.
std::string inspect(mlir::MLIRContext &context, std::string_view text, std::string_view fileName,
                    const ImportReader &readImport, const manifest::Definitions &definitions);

} // namespace tilec::frontend
