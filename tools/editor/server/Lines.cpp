//===- Lines.cpp - A text, as the compiler and an editor count it ---------===//
#include "tools/editor/server/Lines.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <algorithm>

namespace tilec::editor {
namespace {

bool isInWord(char32_t letter) {
  return letter < 128 && (llvm::isAlnum(char(letter)) || letter == '_');
}
bool isInOperator(char32_t sign) {
  return std::u32string_view(U"+-*/%@&|^<>=!").find(sign) != std::u32string_view::npos;
}

std::size_t lengthOfToken(std::u32string_view rest) {
  if (rest.empty())
    return 0;
  if (rest[0] == '"' || rest[0] == '\'')
    return std::min(rest.find(rest[0], 1), rest.size() - 1) + 1;
  auto end = std::ranges::find_if_not(rest, isInWord(rest[0]) ? isInWord : isInOperator);
  return std::max<std::size_t>(end - rest.begin(), 1);
}

int unitsIn(std::u32string_view text) {
  return int(text.size() +
             std::ranges::count_if(text, [](char32_t each) { return each > 0xffff; }));
}

} // namespace

Lines::Lines(llvm::StringRef text) : lines(1) {
  for (const llvm::UTF8 *at = text.bytes_begin(); at != text.bytes_end();) {
    llvm::UTF32 code = 0;
    if (const llvm::UTF8 *start = at;
        llvm::convertUTF8Sequence(&at, text.bytes_end(), &code, llvm::strictConversion))
      at = start + 1;
    if (code == '\r' && at != text.bytes_end() && *at == '\n')
      continue;
    if (code == '\r' || code == '\n')
      lines.emplace_back();
    else
      lines.back() += char32_t(code);
  }
}

llvm::lsp::Range Lines::tokenAt(int line, int column) const {
  line = std::clamp(line, 1, int(lines.size())) - 1;
  std::u32string_view text = lines[line];
  bool hasMark = line == 0 && text.starts_with(U'\xfeff');
  std::size_t start = std::clamp(column - 1 + hasMark, 0, int(text.size()));
  return {{line, unitsIn(text.substr(0, start))},
          {line, unitsIn(text.substr(0, start + lengthOfToken(text.substr(start))))}};
}

std::optional<int> Lines::lineIn(const Lines &earlier, int line) const {
  const std::vector<std::u32string> &old = earlier.lines;
  if (line < std::ranges::mismatch(lines, old).in1 - lines.begin())
    return line;
  auto changed = std::mismatch(lines.rbegin(), lines.rend(), old.rbegin(), old.rend()).first;
  if (line >= changed.base() - lines.begin() && line < std::ssize(lines))
    return line + int(old.size()) - int(lines.size());
  return std::nullopt;
}

} // namespace tilec::editor
