//===- Source.cpp - Drives the frontend and the back end ------------------===//
#include "jit/Source.h"

#include "gradient/Differentiate.h"
#include "jit/Samples.h"
#include "runtime/core/Targets.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace tilec::jit {
namespace {

/// `FILE:LINE:COLUMN: error: ...`, then the line and a caret, and likewise for each note.
std::string render(mlir::Diagnostic &diagnostic, const SourceText::Files &files) {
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

Expected<Lowered> Source::lower(const Request &request) const {
  Expected<frontend::Program> program = text->program();
  TILE_TRY(program);
  std::unique_ptr<mlir::MLIRContext> context = makeContext();
  auto instance = program->instantiate(*context, request.entry, request.definitions,
                                       options.language, request.isForModule);
  TILE_TRY(instance);
  for (const auto &[name, value] : options.hints)
    instance->setHint(name, value);
  try {
    if (tile::FuncOp func = instance->func(); func && options.deterministic)
      gradient::makeDeterministic(func);
  } catch (const gradient::Obstacle &obstacle) {
    auto at = obstacle.location->findInstanceOf<mlir::FileLineColLoc>();
    return Error{ErrorCode::Program,
                 llvm::formatv("{0}:{1}:{2}: error: {3}", at.getFilename().getValue(), at.getLine(),
                               at.getColumn(), obstacle.message)};
  }
  return Lowered{std::move(context), std::move(*instance)};
}

codegen::Options Source::settingsFor(const tile::EntryModule &kernel, const manifest::Facts &facts,
                                     const std::string &symbol, const sm::Target &target) const {
  return {std::string(target.name), symbol, facts, kernel.hints, options.precise};
}

template <typename Step>
auto Source::reporting(const tile::EntryModule &instance, Warnings *heard, Step step) {
  std::string errors;
  mlir::MLIRContext *context = instance.module.get().getContext();
  mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error) {
      errors += (errors.empty() ? "" : "\n") + render(diagnostic, text->files);
    } else if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning) {
      std::string warning = render(diagnostic, text->files);
      if (heard)
        heard->push_back(warning);
      else
        warn(warning);
    }
  });
  auto result = step();
  if (!result && !errors.empty())
    result = Error{result.error().code, errors};
  return result;
}

Expected<fusion::Planned> Source::plan(const tile::EntryModule &func, const sm::Target &target,
                                       const fusion::Purpose &purpose, Warnings *heard) {
  mlir::OwningOpRef<mlir::ModuleOp> settled;
  if (purpose.sample && !purpose.sample->truths.empty())
    settle(*(settled = func.module.get().clone()), func.signature, purpose.sample->truths);
  return reporting(func, heard, [&] {
    return fusion::plan(settled ? *settled : *func.module, target, purpose);
  });
}

Expected<codegen::CompiledKernel> Source::compile(const tile::EntryModule &kernel,
                                                  const manifest::Facts &facts,
                                                  const std::string &symbol,
                                                  const sm::Target &target, Warnings *heard) {
  auto compiled = reporting(kernel, heard, [&] {
    return codegen::compile(*kernel.module, settingsFor(kernel, facts, symbol, target));
  });
  // Code is remembered, and variants are chosen, by the facts that were asked for.
  if (compiled)
    compiled->kernel.facts = facts;
  return compiled;
}

Expected<std::string> Source::emit(const tile::EntryModule &kernel, const manifest::Facts &facts,
                                   const sm::Target &target, std::string_view stage) {
  codegen::Options settings = settingsFor(kernel, facts, kernel.signature.name + "_fast", target);
  return reporting(kernel, nullptr, [&] { return codegen::emit(*kernel.module, settings, stage); });
}

Expected<report::Kernel> Source::explain(const tile::EntryModule &kernel,
                                         const manifest::Facts &facts, const sm::Target &target,
                                         const manifest::Signature *derived,
                                         std::vector<report::SlowPath> &found, Warnings &heard) {
  return reporting(kernel, &heard, [&] {
    mlir::MLIRContext *context = kernel.module.get().getContext();
    mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Remark)
        return mlir::failure();
      report::SlowPath &path = found.emplace_back();
      if (auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>())
        path = {place.getFilename().str(), int(place.getLine()), int(place.getColumn())};
      path.message = diagnostic.str();
      path.text = render(diagnostic, text->files);
      return mlir::success();
    });
    return explain::describe(*kernel.module, settingsFor(kernel, facts, "", target),
                             derived ? *derived : kernel.signature, derived != nullptr);
  });
}

Status Source::countWork(const tile::EntryModule &kernel, const manifest::Facts &facts,
                         const sm::Target &target, std::span<const std::uint64_t> arguments,
                         std::array<std::int64_t, 3> grid, report::Work &work) {
  return reporting(kernel, nullptr, [&] {
    return explain::countWork(*kernel.module, settingsFor(kernel, facts, "", target), arguments,
                              grid, work);
  });
}

Expected<std::string> Source::preamble(const sm::Target &target, int leastVersion,
                                       const tile::EntryModule *kernel) const {
  auto home =
      kernel
          ? kernel->module.get().getBody()->front().getLoc()->findInstanceOf<mlir::FileLineColLoc>()
          : mlir::FileLineColLoc();
  return codegen::ptxPreamble(
      target.name, home ? home.getFilename().str() : text->files.front().name, leastVersion);
}

void Source::warn(const std::string &warning) {
  if (std::lock_guard lock(mutex); !warned.insert(warning).second)
    return;
  options.warn(warning);
}

void Source::warn(const Warnings &warnings) {
  for (const std::string &warning : warnings)
    warn(warning);
}

} // namespace tilec::jit
