//===- LazyFile.cpp - A file whose items are parsed when first looked up --===//
#include "frontend/syntax/LazyFile.h"

#include "frontend/syntax/Parse.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {

/// The name that `line` declares, or nothing.
static llvm::StringRef declaredBy(llvm::StringRef line) {
  auto [keyword, rest] = line.split(' ');
  if (!llvm::is_contained({"kernel", "func", "def", "const"}, keyword))
    return {};
  return rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
}

LazyFile::LazyFile(std::string_view text, std::string_view name) {
  const Source &source = *sources.emplace_back(makeSource(text, name));
  int number = 0;
  for (llvm::StringRef line : llvm::split(source.text, '\n')) {
    ++number;
    llvm::StringRef declared = declaredBy(line);
    bool followsDecorator = parts.size() > positions.size();
    if (!followsDecorator && (line.starts_with('@') || !declared.empty()))
      parts.push_back({line, number});
    if (!declared.empty() && !positions.emplace(declared, parts.size() - 1).second)
      fail(Mistake::Duplicate, {&source, number}, quote(declared) + " is declared twice");
    if (!parts.empty())
      parts.back().text = {parts.back().text.begin(), line.end()};
  }
}

const Item *LazyFile::find(std::string_view name) const {
  auto found = positions.find(name);
  if (found == positions.end())
    return nullptr;
  const Part &part = parts[found->second];
  std::scoped_lock lock(mutex);
  if (!part.item) {
    size_t tokens = 0;
    part.item = std::move(parsePart(*sources[0], part.text, part.line, tokens).at(0));
  }
  return &*part.item;
}

} // namespace tilec::frontend
