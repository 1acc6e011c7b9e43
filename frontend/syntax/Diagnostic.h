//===- Diagnostic.h - A mistake, and where it is --------------------------===//
//
// The frontend stops at the first mistake by throwing a `Diagnostic`, which
// Frontend.cpp catches. MLIR is built without exceptions, so nothing may throw
// from inside a callback that MLIR runs.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilec::frontend {

/// A file's text, with LF line ends and no byte-order mark.
struct Source {
  std::string name;
  std::string text;
};

/// Where a construct is. Both numbers start at 1, and a column counts characters.
struct Place {
  const Source *source = nullptr;
  int line = 1;
  int column = 1;
};

enum class Mistake {
#define TILE_MISTAKE(name, tag) name,
#include "frontend/syntax/Mistakes.def"
};

struct Diagnostic {
  struct Note {
    Place place;
    std::string message;
  };

  Mistake kind;
  Place place;
  std::string message;
  std::vector<Note> notes;

  /// The message and its notes, each with its line and a caret.
  std::string render() const;
};

[[noreturn]] void fail(Mistake kind, Place place, std::string message);
/// Reports that this version lacks `what`, which is part of the language.
[[noreturn]] void unsupported(Place place, const std::string &what);

/// `code` in backticks.
std::string quote(std::string_view code);

} // namespace tilec::frontend
