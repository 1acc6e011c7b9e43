//===- LazyFile.h - A file whose items are parsed when first looked up ----===//
//
// A program uses few of the prelude's items, and parsing them all would take
// longer than compiling a small kernel.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/syntax/Ast.h"

#include <mutex>
#include <optional>

namespace tilec::frontend {

/// It may import nothing, and only an item may start a line with `@` or an item's keyword. `items`
/// stays empty.
class LazyFile : public File {
public:
  LazyFile(std::string_view text, std::string_view name);

  /// Throws as `parse` does. Threads may call it at once.
  const Item *find(std::string_view name) const override;

private:
  struct Part {
    std::string_view text;
    int line;
    mutable std::optional<Item> item;
  };

  std::vector<Part> parts; ///< What `positions` points into.
  mutable std::mutex mutex;
};

} // namespace tilec::frontend
