//===- Imports.cpp - Where an import finds its file -----------------------===//
#include "jit/Imports.h"

#include "runtime/core/Message.h"
#include "support/File.h"

#include <algorithm>
#include <filesystem>

namespace tilec::jit {

namespace fs = std::filesystem;
using frontend::ImportedFile;
using manifest::SourceFile;

frontend::ImportReader importsFromDisk(std::vector<SourceFile> &files,
                                       const std::vector<std::string> &folders) {
  return [&](const std::string &importer, const std::string &path) -> Expected<ImportedFile> {
    std::vector<std::string> places{(fs::path(importer).parent_path() / path).string()};
    for (const std::string &folder : folders)
      places.push_back((fs::path(folder) / path).string());
    std::error_code ignored;
    // An editor's file may not be on the disk yet.
    auto known = [&](const fs::path &place) {
      return std::ranges::find_if(files, [&](const SourceFile &each) {
        return fs::exists(place, ignored) ? fs::equivalent(each.name, place, ignored)
                                          : each.name == place.lexically_normal();
      });
    };
    auto place = std::ranges::find_if(places, [&](auto &each) {
      return fs::is_regular_file(each, ignored) || known(each) != files.end();
    });
    if (place == places.end())
      return Error{ErrorCode::Io,
                   core::concat("there is no such file; tried ", core::listOf(places))};

    auto file = known(*place);
    if (file == files.end()) {
      Expected<std::string> text = readFile(*place, frontend::maxSourceSize);
      TILE_TRY(text);
      file = files.insert(files.end(), {*place, std::move(*text)});
    }
    std::ranges::find(files, importer, &SourceFile::name)->imports[path] = file->name;
    return ImportedFile{file->name, file->text};
  };
}

frontend::ImportReader importsFromRecord(const std::vector<SourceFile> &files) {
  return [&](const std::string &importer, const std::string &path) -> Expected<ImportedFile> {
    const auto &imports = std::ranges::find(files, importer, &SourceFile::name)->imports;
    auto name = imports.find(path);
    auto file = name == imports.end() ? files.end()
                                      : std::ranges::find(files, name->second, &SourceFile::name);
    if (file == files.end())
      return Error{ErrorCode::Program, "the module does not hold that file"};
    return ImportedFile{file->name, file->text};
  };
}

} // namespace tilec::jit
