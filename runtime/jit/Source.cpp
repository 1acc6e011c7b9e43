//===- Source.cpp - Drives the frontend and the back end ------------------===//
#include "runtime/jit/Source.h"

#include "runtime/core/Facts.h"
#include "runtime/core/Targets.h"
#include "runtime/jit/Imports.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace tilec::jit {
namespace {

/// `FILE:LINE:COLUMN: error: ...`, then the line and a caret, and likewise for each note.
std::string render(mlir::Diagnostic &diagnostic, const Source::Files &files) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto print = [&](mlir::Diagnostic &each, llvm::SourceMgr::DiagKind kind) {
    auto place = mlir::LocationAttr(each.getLocation()).findInstanceOf<mlir::FileLineColLoc>();
    auto named =
        place ? std::ranges::find(files, place.getFilename().str(), &manifest::SourceFile::name)
              : files.end();
    const manifest::SourceFile &file = named == files.end() ? files.front() : *named;
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(file.text, file.name), {});
    llvm::SMLoc at = named != files.end()
                         ? sources.FindLocForLineAndColumn(1, place.getLine(), place.getColumn())
                         : llvm::SMLoc();
    if (at.isValid())
      sources.PrintMessage(stream, at, kind, each.str(), {}, {}, /*ShowColors=*/false);
    else
      llvm::SMDiagnostic(file.name, kind, each.str()).print(nullptr, stream, /*ShowColors=*/false);
  };
  bool isError = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
  print(diagnostic, isError ? llvm::SourceMgr::DK_Error : llvm::SourceMgr::DK_Warning);
  for (mlir::Diagnostic &note : diagnostic.getNotes())
    print(note, llvm::SourceMgr::DK_Note);
  return llvm::StringRef(text).rtrim('\n').str();
}

} // namespace

Expected<std::shared_ptr<Source>> Source::parse(const manifest::SourceFile &file,
                                                core::Options options) {
  Files files{file};
  auto program = frontend::Program::parse(file.text, file.name,
                                          importsFromDisk(files, options.includeFolders));
  TILE_TRY(program);
  return std::make_shared<Source>(std::move(files), std::move(options), std::move(*program));
}

Expected<Lowered> Source::lower(const Request &request) const {
  mlir::DialectRegistry registry;
  codegen::registerDialects(registry);
  auto context =
      std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  auto instance = program.instantiate(*context, request.entry, request.definitions);
  TILE_TRY(instance);
  return Lowered{std::move(context), std::move(*instance)};
}

template <typename Step>
auto Source::runBackend(const Lowered &lowered, const manifest::Facts &facts,
                        const std::string &symbol, std::string_view arch, Step step) {
  codegen::Options settings{std::string(arch), symbol,          facts,
                            options.hints,     options.precise, options.debug};
  settings.hints.insert(lowered.instance.hints.begin(), lowered.instance.hints.end());
  std::string errors;
  mlir::ScopedDiagnosticHandler handler(lowered.context.get(), [&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error) {
      errors += (errors.empty() ? "" : "\n") + render(diagnostic, files);
    } else if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning) {
      std::string warning = render(diagnostic, files);
      if (std::lock_guard lock(mutex); !warned.insert(warning).second)
        return;
      options.warn(warning);
    }
  });
  auto result = step(*lowered.instance.module, settings);
  return result || errors.empty() ? result : Error{result.error().code, errors};
}

Expected<codegen::CompiledKernel> Source::compile(const Lowered &lowered,
                                                  const manifest::Facts &facts,
                                                  const std::string &symbol,
                                                  std::string_view arch) {
  auto compiled = runBackend(lowered, facts, symbol, arch, codegen::compile);
  // Code is remembered, and variants are chosen, by the facts that were asked for.
  if (compiled)
    compiled->kernel.facts = facts;
  return compiled;
}

Expected<std::string> Source::emit(const Lowered &lowered, std::string_view stage) {
  const manifest::Signature &signature = lowered.instance.signature;
  if (stage == "tile") {
    std::string text;
    llvm::raw_string_ostream(text) << *lowered.instance.module << "\n";
    return text;
  }
  return runBackend(lowered, core::likelyFacts(signature), signature.name + "_fast",
                    archAheadOfTime(),
                    [&](mlir::ModuleOp module, const codegen::Options &settings) {
                      return codegen::emit(module, settings, stage);
                    });
}

Expected<std::string> Source::preamble(std::string_view arch) const {
  return codegen::ptxPreamble(arch, files.front().name);
}

Expected<std::shared_ptr<core::Executable>>
Source::load(const Lowered &lowered, const manifest::Facts &facts, driver::Driver &driver) {
  Expected<const sm::Target *> target = core::targetFor(driver.properties(), options.arch);
  TILE_TRY(target);
  Expected<std::string> start = preamble((*target)->name);
  TILE_TRY(start);
  auto compiled =
      compile(lowered, facts, lowered.instance.signature.name + "_jit", (*target)->name);
  TILE_TRY(compiled);
  return core::loadKernel(driver, *start + compiled->ptx, compiled->kernel);
}

std::string_view Source::archAheadOfTime() const {
  return options.arch.empty() ? core::defaultArch : options.arch;
}

} // namespace tilec::jit
