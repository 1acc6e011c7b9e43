//===- Workspace.h - The open files, and what the compiler says of them ---===//
#pragma once

#include "tools/editor/server/Lines.h"

#include <map>
#include <tile/tile.hpp>

namespace tilec::editor {

/// Each file goes by its URI. What it gives is the protocol's JSON.
class Workspace {
public:
  explicit Workspace(tile::Options options) : options(std::move(options)) {}

  /// Opens or changes a file. It is not checked until `check` is called.
  void set(const std::string &uri, std::int64_t version, std::string text);
  void close(const std::string &uri);
  /// Some file may have changed on the disk.
  void doubtImports();

  /// Checks each file that may have changed, and gives its diagnostics.
  std::vector<llvm::json::Value> check();

  llvm::json::Value hover(const std::string &uri, llvm::lsp::Position position) const;
  llvm::json::Value definition(const std::string &uri, llvm::lsp::Position position) const;

private:
  struct Place {
    std::string file;
    int line = 1, column = 1;
  };
  struct Sighting {
    Place place;
    std::string code, about;
    std::optional<Place> definition;
  };
  struct Document {
    std::string path, text;
    std::int64_t version = 0;
    bool isStale = true;
    /// From the last time that it parsed, which a half-typed line does not.
    std::vector<Sighting> sightings;
    /// The open files, by their paths, as they were then.
    std::map<std::string, std::shared_ptr<const Lines>> linesThen;
    std::shared_ptr<const Lines> lines;
  };
  struct Found {
    const Sighting *sighting;
    llvm::lsp::Range range;
  };

  static Place placeOf(const llvm::json::Object &object);
  llvm::json::Value check(Document &document);
  llvm::json::Value locationOf(const Place &place) const;
  /// Helpers are checked where they are called, so the files that import this one know of it too.
  std::vector<Found> find(const std::string &uri, llvm::lsp::Position position) const;

  tile::Options options;
  std::map<std::string, Document> documents;
};

} // namespace tilec::editor
