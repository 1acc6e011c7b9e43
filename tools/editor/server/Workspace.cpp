//===- Workspace.cpp - The open files, and what the compiler says of them -===//
#include "tools/editor/server/Workspace.h"

#include "support/File.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

#include <filesystem>

namespace tilec::editor {
namespace {

namespace json = llvm::json;
namespace lsp = llvm::lsp;

/// A buffer that is no file, such as `untitled:1`, goes by its URI.
std::string pathOf(const std::string &uri) {
  std::optional<lsp::URIForFile> file = llvm::expectedToOptional(lsp::URIForFile::fromURI(uri));
  return file ? file->file().str() : uri;
}

std::string uriOf(const std::string &path) {
  std::error_code ignored;
  std::optional<lsp::URIForFile> file = llvm::expectedToOptional(lsp::URIForFile::fromFile(
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored)
          .string()));
  return file ? file->uri().str() : path;
}

std::string textOf(const json::Object &object, llvm::StringRef key) {
  return object.getString(key).value_or("").str();
}

/// Markdown that shows `text` as it is.
std::string fenced(const std::string &text, const char *language) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos)
    fence += '`';
  return fence + language + "\n" + text + "\n" + fence;
}

json::Object diagnosticAt(lsp::Range range, const std::string &message) {
  return json::Object{{"range", range},
                      {"severity", int(lsp::DiagnosticSeverity::Error)},
                      {"source", "tilec"},
                      {"message", message}};
}

} // namespace

void Workspace::set(const std::string &uri, std::int64_t version, std::string text) {
  doubtImports();
  Document &document = documents[uri];
  document.path = pathOf(uri);
  document.lines = std::make_shared<Lines>(text);
  document.text = std::move(text);
  document.version = version;
  document.isStale = true;
}

void Workspace::close(const std::string &uri) {
  documents.erase(uri);
  doubtImports();
}

void Workspace::doubtImports() {
  for (auto &[uri, document] : documents)
    document.isStale |= llvm::StringRef(document.text).contains("import");
}

std::vector<json::Value> Workspace::check() {
  std::vector<json::Value> reports;
  for (auto &[uri, document] : documents)
    if (std::exchange(document.isStale, false))
      reports.emplace_back(json::Object{
          {"uri", uri}, {"version", document.version}, {"diagnostics", check(document)}});
  return reports;
}

Workspace::Place Workspace::placeOf(const json::Object &object) {
  return {textOf(object, "file"), int(object.getInteger("line").value_or(1)),
          int(object.getInteger("column").value_or(1))};
}

json::Value Workspace::check(Document &document) {
  std::vector<TileSource> sources{
      {document.path.c_str(), document.text.data(), document.text.size()}};
  for (const auto &[uri, other] : documents)
    if (&other != &document)
      sources.push_back({other.path.c_str(), other.text.data(), other.text.size()});
  tile::Result<std::string> answer = tile::Module::inspect(sources, options);
  if (!answer)
    return json::Array{
        diagnosticAt(document.lines->tokenAt(1, 1), json::fixUTF8(answer.error().message()))};
  json::Value parsed = llvm::cantFail(json::parse(*answer));
  const json::Object &inspection = *parsed.getAsObject();

  if (inspection.getBoolean("parsed") == true) {
    document.sightings.clear();
    for (const json::Value &each : *inspection.getArray("sightings")) {
      const json::Object &object = *each.getAsObject(),
                         *definition = object.getObject("definition");
      document.sightings.push_back(
          {placeOf(object), textOf(object, "code"), textOf(object, "about"),
           definition ? std::optional(placeOf(*definition)) : std::nullopt});
    }
    document.linesThen.clear();
    for (const auto &[uri, other] : documents)
      document.linesThen[other.path] = other.lines;
  }

  json::Array diagnostics;
  for (const json::Value &each : *inspection.getArray("mistakes")) {
    const json::Object &mistake = *each.getAsObject();
    json::Array related;
    for (const json::Value &note : *mistake.getArray("notes"))
      related.push_back(json::Object{{"location", locationOf(placeOf(*note.getAsObject()))},
                                     {"message", textOf(*note.getAsObject(), "message")}});
    Place place = placeOf(mistake);
    json::Object diagnostic =
        diagnosticAt(document.lines->tokenAt(place.line, place.column), textOf(mistake, "message"));
    diagnostic["code"] = textOf(mistake, "tag");
    diagnostic["relatedInformation"] = std::move(related);
    diagnostics.push_back(std::move(diagnostic));
  }
  return diagnostics;
}

json::Value Workspace::locationOf(const Place &place) const {
  for (const auto &[uri, document] : documents)
    if (document.path == place.file)
      return json::Object{{"uri", uri},
                          {"range", document.lines->tokenAt(place.line, place.column)}};
  Expected<std::string> text = readFile(place.file);
  return json::Object{{"uri", uriOf(place.file)},
                      {"range", Lines(text ? *text : "").tokenAt(place.line, place.column)}};
}

std::vector<Workspace::Found> Workspace::find(const std::string &uri,
                                              lsp::Position position) const {
  std::vector<Found> found;
  auto asked = documents.find(uri);
  if (asked == documents.end())
    return found;
  const Document &own = asked->second;
  for (const auto &[otherUri, document] : documents) {
    auto then = document.linesThen.find(own.path);
    std::optional<int> line = then == document.linesThen.end()
                                  ? std::nullopt
                                  : own.lines->lineIn(*then->second, position.line);
    for (const Sighting &sighting : document.sightings)
      if (line == sighting.place.line - 1 && sighting.place.file == own.path)
        if (lsp::Range range = own.lines->tokenAt(position.line + 1, sighting.place.column);
            range.start <= position && position <= range.end)
          found.push_back({&sighting, range});
  }
  // A cursor just after a token is on it, unless another starts there.
  auto isInside = [&](const Found &each) { return each.range.contains(position); };
  if (llvm::any_of(found, isInside))
    llvm::erase_if(found, std::not_fn(isInside));
  return found;
}

json::Value Workspace::hover(const std::string &uri, lsp::Position position) const {
  std::vector<Found> found = find(uri, position);
  if (found.empty())
    return nullptr;
  llvm::SetVector<llvm::StringRef> lines;
  for (const Found &each : found)
    lines.insert_range(llvm::split(each.sighting->code, '\n'));
  lsp::Hover hover(found[0].range);
  hover.contents.value = fenced(llvm::join(lines, "\n"), "tile");
  if (const std::string &about = found[0].sighting->about; !about.empty())
    hover.contents.value += "\n" + fenced(about, "text");
  return hover;
}

json::Value Workspace::definition(const std::string &uri, lsp::Position position) const {
  for (const Found &each : find(uri, position))
    if (each.sighting->definition)
      return locationOf(*each.sighting->definition);
  return nullptr;
}

} // namespace tilec::editor
