//===- Diagnostic.cpp - Renders a mistake as text -------------------------===//
#include "frontend/syntax/Diagnostic.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/JSON.h"

#include <algorithm>
#include <array>

namespace tilec::frontend {
namespace {

constexpr std::array tags = {
#define TILE_MISTAKE(name, tag) tag,
#include "frontend/syntax/Mistakes.def"
};

/// How many characters of a long line are shown on each side of the caret.
constexpr int context = 120;

/// Keeps a terminal from acting on what a source file holds.
char printable(char byte) {
  return (static_cast<unsigned char>(byte) < ' ' && byte != '\t') || byte == '\x7f' ? '?' : byte;
}

std::string renderAt(Place place, std::string message) {
  llvm::StringRef rest = place.source->text;
  for (int line = 1; line < place.line; ++line)
    rest = rest.split('\n').second;

  std::string excerpt, margin;
  int column = 0;
  for (char byte : rest.split('\n').first) {
    bool starts = (byte & 0xc0) != 0x80;
    column += starts;
    if (std::abs(column - place.column) > context)
      continue;
    excerpt += printable(byte);
    if (starts && column < place.column)
      margin += byte == '\t' ? '\t' : ' ';
  }
  std::ranges::transform(message, message.begin(), printable);
  return place.source->name + ":" + std::to_string(place.line) + ":" +
         std::to_string(place.column) + ": " + message + "\n" + excerpt + "\n" + margin + "^";
}

} // namespace

std::string Diagnostic::render() const {
  std::string text = renderAt(place, "error: " + message + " [" + tags[int(kind)] + "]");
  for (const Note &note : notes)
    text += "\n" + renderAt(note.place, "note: " + note.message);
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

void fail(Mistake kind, Place place, std::string message) {
  throw Diagnostic{kind, place, std::move(message)};
}

void unsupported(Place place, const std::string &what) {
  fail(Mistake::Unsupported, place, "this version of Tile does not support " + what);
}

std::string quote(std::string_view code) { return "`" + std::string(code) + "`"; }

} // namespace tilec::frontend
