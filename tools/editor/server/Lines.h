//===- Lines.h - A text, as the compiler and an editor count it -----------===//
//
// The compiler counts lines and characters from 1, and skips a byte-order mark.
// An editor counts from 0, in the units of UTF-16.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "llvm/Support/LSP/Protocol.h"

namespace tilec::editor {

class Lines {
public:
  /// `text` may have any line ends.
  explicit Lines(llvm::StringRef text = "");

  /// The word, string or operator at the compiler's `line` and `column`.
  llvm::lsp::Range tokenAt(int line, int column) const;
  /// Where the editor's `line` stood in `earlier`, unless it lies among the lines that have
  /// changed.
  std::optional<int> lineIn(const Lines &earlier, int line) const;

private:
  std::vector<std::u32string> lines;
};

} // namespace tilec::editor
