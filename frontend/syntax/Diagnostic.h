//===- Diagnostic.h - A mistake, and where it is --------------------------===//
//
// A mistake is thrown as a `Diagnostic`. The parser goes on at the next item and
// the checker at the next statement, and they throw all that they found as
// `Diagnostics`, which Frontend.cpp catches. MLIR is built without exceptions,
// so nothing may throw from inside a callback that MLIR runs.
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

  bool operator==(const Place &) const = default;
};

/// The line that `place` is on, without its end.
std::string_view lineAt(Place place);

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

using Diagnostics = std::vector<Diagnostic>;

/// Adds `mistake` unless its place has one already. Throws `found` once it is long enough.
void record(Diagnostics &found, Diagnostic mistake);

[[noreturn]] void fail(Mistake kind, Place place, std::string message);

/// `code` in backticks.
std::string quote(std::string_view code);

} // namespace tilec::frontend
