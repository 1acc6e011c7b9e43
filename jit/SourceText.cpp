//===- SourceText.cpp - A file and its imports, parsed only if need be ----===//
#include "jit/SourceText.h"

#include "jit/Bytes.h"
#include "jit/Imports.h"
#include "jit/Store.h"

namespace tilec::frontend {

void fields(ArgumentOutline *, auto f) {
  f("name", &ArgumentOutline::name);
  f("isTensor", &ArgumentOutline::isTensor);
  f("mode", &ArgumentOutline::mode);
  f("hasDefault", &ArgumentOutline::hasDefault);
  f("typeParameter", &ArgumentOutline::typeParameter);
  f("axisParameters", &ArgumentOutline::axisParameters);
  f("isResult", &ArgumentOutline::isResult);
}
void fields(EntryOutline *, auto f) {
  f("name", &EntryOutline::name);
  f("parameters", &EntryOutline::parameters);
  f("dimensions", &EntryOutline::dimensions);
  f("arguments", &EntryOutline::arguments);
  f("isFunc", &EntryOutline::isFunc);
}

} // namespace tilec::frontend

namespace tilec::jit {
namespace {

/// What the parser asked for, and the digest of what it was given.
struct Import {
  std::string importer, path, digest;
};
void fields(Import *, auto f) {
  f("importer", &Import::importer);
  f("path", &Import::path);
  f("digest", &Import::digest);
}

struct Parsed {
  std::vector<Import> imports;
  std::vector<frontend::EntryOutline> outlines;
};
void fields(Parsed *, auto f) {
  f("imports", &Parsed::imports);
  f("outlines", &Parsed::outlines);
}

std::string identityOf(const frontend::ImportedFile &file) {
  return digestOf(encode(file.name, file.text));
}

} // namespace

Expected<std::shared_ptr<SourceText>> SourceText::open(const manifest::SourceFile &file,
                                                       const std::vector<std::string> &folders) {
  Store store = Store::forCode();
  std::string key = "parsed" + encode(file, folders);
  Files files{file};
  frontend::ImportReader read = importsFromDisk(files, folders);
  if (std::optional<std::string> bytes = store.find(key)) {
    auto known = decode<Parsed>(std::move(*bytes));
    auto isUnchanged = [&](const Import &import) {
      Expected<frontend::ImportedFile> found = read(import.importer, import.path);
      return found && identityOf(*found) == import.digest;
    };
    if (llvm::all_of(known.imports, isUnchanged))
      return std::make_shared<SourceText>(std::move(files), std::move(known.outlines));
    files = {file};
  }

  Parsed parsed;
  auto record = [&](const std::string &importer, const std::string &path) {
    Expected<frontend::ImportedFile> found = read(importer, path);
    if (found)
      parsed.imports.push_back({importer, path, identityOf(*found)});
    return found;
  };
  auto program = frontend::Program::parse(file.text, file.name, record);
  TILE_TRY(program);
  parsed.outlines = program->entries();
  store.keep(key, encode(parsed));
  return std::make_shared<SourceText>(std::move(files), std::move(parsed.outlines), *program);
}

SourceText::SourceText(Files given, std::vector<frontend::EntryOutline> outlines,
                       std::optional<frontend::Program> parsed)
    : files(std::move(given)), outlines(std::move(outlines)), digest(digestOf(encode(files))),
      parsed(std::move(parsed)) {}

Expected<frontend::Program> SourceText::program() {
  std::lock_guard lock(mutex);
  if (!parsed) {
    auto program = frontend::Program::parse(files[0].text, files[0].name, importsFromRecord(files));
    TILE_TRY(program);
    parsed = *program;
  }
  return *parsed;
}

} // namespace tilec::jit
