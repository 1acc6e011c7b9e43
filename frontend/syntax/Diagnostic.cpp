//===- Diagnostic.cpp - Renders a mistake as text -------------------------===//
#include "frontend/syntax/Diagnostic.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Unicode.h"

#include <algorithm>
#include <array>
#include <functional>

namespace tilec::frontend {
namespace {

constexpr std::array tags = {
#define TILE_MISTAKE(name, tag) tag,
#include "frontend/syntax/Mistakes.def"
};

/// How many characters of a long line are shown on each side of the caret.
constexpr int context = 120;
constexpr size_t maxMistakes = 10;

/// Keeps a terminal from acting on what a source file holds.
char printable(char byte) {
  return (static_cast<unsigned char>(byte) < ' ' && byte != '\t') || byte == '\x7f' ? '?' : byte;
}

std::string renderAt(Place place, const std::string &message) {
  std::string excerpt, margin;
  llvm::StringRef rest = lineAt(place);
  for (int column = 1; !rest.empty() && column <= place.column + context; ++column) {
    size_t size =
        1 + rest.drop_front().take_while([](char c) { return (c & 0xc0) == 0x80; }).size();
    llvm::StringRef character = rest.take_front(size);
    rest = rest.drop_front(size);
    if (column < place.column - context)
      continue;
    excerpt += character;
    int width = llvm::sys::unicode::columnWidthUTF8(character);
    if (column < place.column)
      margin.append(width < 0 ? 1 : width, character == "\t" ? '\t' : ' ');
  }
  std::string head = place.source->name + ":" + std::to_string(place.line) + ":" +
                     std::to_string(place.column) + ": " + message;
  for (std::string *text : {&head, &excerpt})
    std::ranges::transform(*text, text->begin(), printable);
  return head + "\n" + excerpt + "\n" + margin + "^";
}

} // namespace

std::string_view lineAt(Place place) {
  llvm::StringRef rest = place.source->text;
  for (int line = 1; line < place.line; ++line)
    rest = rest.split('\n').second;
  return rest.split('\n').first;
}

std::string Diagnostic::render() const {
  std::string text = renderAt(place, "error: " + message + " [" + tags[int(kind)] + "]");
  for (const Note &note : notes)
    text += "\n" + renderAt(note.place, "note: " + note.message);
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

void fail(Mistake kind, Place place, std::string message) {
  throw Diagnostic{kind, place, std::move(message)};
}

void record(Diagnostics &found, Diagnostic mistake) {
  if (!llvm::is_contained(llvm::map_range(found, std::mem_fn(&Diagnostic::place)), mistake.place))
    found.push_back(std::move(mistake));
  if (found.size() >= maxMistakes)
    throw Diagnostics(found);
}

std::string quote(std::string_view code) { return "`" + std::string(code) + "`"; }

} // namespace tilec::frontend
