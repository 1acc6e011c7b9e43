//===- Portable.cpp - Keeps the author's folders out of a module ----------===//
#include "jit/Portable.h"

#include "runtime/core/Message.h"

#include "llvm/ADT/StringExtras.h"

#include <filesystem>
#include <set>

namespace tilec::jit {

namespace fs = std::filesystem;

SourceText::Files withPortableNames(const SourceText::Files &files) {
  std::map<std::string, std::string> names;
  std::set<std::string> taken;
  for (const manifest::SourceFile &file : files)
    if (fs::path path = fs::path(file.name).lexically_normal();
        !path.is_absolute() && !path.string().starts_with("../"))
      taken.insert(names[file.name] = file.name);
  auto choose = [&](const std::string &name, const fs::path &wanted) {
    if (names.contains(name))
      return;
    std::string stem = wanted.is_absolute() ? wanted.filename() : wanted.lexically_normal();
    std::string unique = stem;
    for (int copy = 2; !taken.insert(unique).second; ++copy)
      unique = core::concat(stem, " (", copy, ")");
    names[name] = unique;
  };
  choose(files.front().name, fs::path(files.front().name).filename());

  // A file comes after the first that imports it.
  SourceText::Files portable = files;
  for (manifest::SourceFile &file : portable) {
    file.name = names.at(file.name);
    for (auto &[path, name] : file.imports) {
      choose(name, fs::path(file.name).parent_path() / path);
      name = names.at(name);
    }
  }
  return portable;
}

std::string withRealNames(std::string_view message, const SourceText::Files &portable,
                          const SourceText::Files &files) {
  std::string restored;
  for (llvm::StringRef line : llvm::split(message, '\n')) {
    for (auto [renamed, real] : llvm::zip_equal(portable, files))
      if (line.consume_front(renamed.name + ":")) {
        restored += real.name + ":";
        break;
      }
    restored.append(line).append("\n");
  }
  restored.pop_back();
  return restored;
}

} // namespace tilec::jit
