//===- SourceText.cpp - A file and its imports, parsed only if need be ----===//
#include "jit/SourceText.h"

#include "jit/Bytes.h"
#include "jit/Imports.h"
#include "jit/PackedIr.h"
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
  f("isSaved", &ArgumentOutline::isSaved);
}
void fields(EntryOutline *, auto f) {
  f("name", &EntryOutline::name);
  f("parameters", &EntryOutline::parameters);
  f("dimensions", &EntryOutline::dimensions);
  f("arguments", &EntryOutline::arguments);
  f("isFunc", &EntryOutline::isFunc);
  f("source", &EntryOutline::source);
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

struct Derived {
  manifest::Gradients gradients;
  std::vector<frontend::EntryOutline> outlines;
};
void fields(Derived *, auto f) {
  f("gradients", &Derived::gradients);
  f("outlines", &Derived::outlines);
}

Expected<frontend::Program> parse(const SourceText::Files &files, manifest::Gradients &gradients,
                                  const manifest::Definitions &definitions) {
  auto program = frontend::Program::parse(files[0].text, files[0].name, importsFromRecord(files));
  if (!program || gradients.order == 0)
    return program;
  return program->withGradients(*makeContext(), gradients, definitions);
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
      return std::make_shared<SourceText>(std::move(files), manifest::Gradients(),
                                          std::move(known.outlines));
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
  return std::make_shared<SourceText>(std::move(files), manifest::Gradients(),
                                      std::move(parsed.outlines), *program);
}

SourceText::SourceText(Files given, manifest::Gradients added,
                       std::vector<frontend::EntryOutline> outlines,
                       std::optional<frontend::Program> parsed)
    : files(std::move(given)), gradients(std::move(added)), outlines(std::move(outlines)),
      digest(digestOf(encode(files, gradients))), parsed(std::move(parsed)) {}

Expected<std::shared_ptr<SourceText>>
SourceText::withGradients(const manifest::Gradients &wanted,
                          const manifest::Definitions &definitions) const {
  Store store = Store::forCode();
  std::string key = "derived" + encode(digest, wanted, definitions);
  if (std::optional<std::string> bytes = store.find(key)) {
    auto known = decode<Derived>(std::move(*bytes));
    return std::make_shared<SourceText>(files, known.gradients, known.outlines);
  }
  Derived derived{wanted};
  Expected<frontend::Program> program = parse(files, derived.gradients, definitions);
  TILE_TRY(program);
  derived.outlines = program->entries();
  store.keep(key, encode(derived));
  return std::make_shared<SourceText>(files, derived.gradients, derived.outlines, *program);
}

Expected<frontend::Program> SourceText::program() {
  std::lock_guard lock(mutex);
  if (!parsed) {
    manifest::Gradients complete = gradients;
    Expected<frontend::Program> program = parse(files, complete, {});
    TILE_TRY(program);
    parsed = *program;
  }
  return *parsed;
}

} // namespace tilec::jit
