//===- Imports.cpp - Parses a file and all that it imports ----------------===//
#include "frontend/Imports.h"

#include "frontend/syntax/Parse.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

constexpr size_t maxFiles = 100;

struct Importer {
  File &file;
  const ImportReader &readImport;
  std::vector<std::string> open; ///< Each imports the next.
  size_t bytes = 0, tokens = 0;

  void read(std::string_view text, std::string_view name) {
    bytes += text.size();
    bool tooLarge = bytes > maxSourceSize;
    const Source &source = *file.sources.emplace_back(
        makeSource(tooLarge ? text.substr(0, std::min<size_t>(text.find('\n'), 80)) : text, name));
    if (tooLarge)
      fail(Mistake::Limit, {&source},
           "this file passes the limit on source size, which is " +
               std::to_string(maxSourceSize >> 10) + " KiB, imports included");
    open.push_back(source.name);
    for (Item &item : parse(source, tokens)) {
      file.add(std::move(item));
      if (const Item &added = file.items.back(); added.kind == Item::Kind::Import)
        follow(std::string(added.name), added.place);
    }
    open.pop_back();
  }

  void follow(const std::string &path, Place place) {
    if (!readImport || path.empty() || path.find('\0') != std::string::npos)
      fail(Mistake::Import, place, "cannot import " + quote(path) + ": there is no such file");
    Expected<ImportedFile> found = readImport(place.source->name, path);
    if (!found)
      fail(Mistake::Import, place, "cannot import " + quote(path) + ": " + found.error().message);
    if (auto first = llvm::find(open, found->name); first != open.end())
      fail(Mistake::Import, place,
           "imports may not form a cycle: " + llvm::join(first, open.end(), " imports ") +
               " imports " + found->name);
    if (llvm::any_of(file.sources, [&](const auto &each) { return each->name == found->name; }))
      return;
    if (file.sources.size() > maxFiles)
      fail(Mistake::Limit, place,
           "this passes the limit on imports, which is " + std::to_string(maxFiles) + " files");
    read(found->text, found->name);
  }
};

} // namespace

void parseWithImports(File &file, std::string_view text, std::string_view name,
                      const ImportReader &readImport) {
  Importer{file, readImport}.read(text, name);
}

} // namespace tilec::frontend
