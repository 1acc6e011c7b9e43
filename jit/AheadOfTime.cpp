//===- AheadOfTime.cpp - A module's text, or that of an earlier stage -----===//
#include "jit/AheadOfTime.h"

#include "jit/Explain.h"
#include "jit/ModuleWriter.h"
#include "jit/Portable.h"
#include "jit/Samples.h"
#include "jit/Work.h"
#include "runtime/core/LikelyFacts.h"
#include "runtime/core/Message.h"
#include "runtime/core/Targets.h"

namespace tilec::jit {
namespace {

using tile::EntryModule;

bool explains(std::string_view stage) { return llvm::StringRef(stage).contains("explain"); }

/// Takes entries as far as one stage before `ptx`, and gathers what that gives.
class StageWriter {
public:
  StageWriter(Source &source, const sm::Target &target, std::string_view stage,
              core::Operands examples)
      : source(source), target(target), stage(stage), examples(examples) {}

  Status add(const Request &request) {
    bool isForModule = !isOfOneCall(stage) && stage != "signature";
    Expected<Lowered> lowered = source.lower({request.entry, request.definitions, isForModule});
    TILE_TRY(lowered);
    const EntryModule &instance = lowered->instance;
    entries.emplace_back(instance.signature, request.definitions);
    if (stage == "signature")
      return {};
    if (stage == "work")
      return addWork(instance);
    bool withPtx = stage.ends_with("-ptx");
    if (stage.starts_with("call-explain"))
      return addExplanation(explainCall(source, instance, examples, target, withPtx));
    TILE_TRY(core::checkExamples(instance.signature, examples));
    if (explains(stage))
      return addExplanation(explain(source, instance, examples, target, withPtx));
    if (stage == "tile")
      return addIr(instance);
    if (instance.func())
      return addFunc(instance);
    if (plannerText())
      return addText("kernel " + instance.signature.name + " is not planned\n");
    return addKernel(instance, core::likelyFacts(instance.signature, examples));
  }

  Expected<std::string> finish() {
    if (explains(stage))
      return stage.ends_with("explain") ? toText(explanation) : toJson(explanation);
    if (stage == "signature")
      return manifest::toJson({.entries = std::move(entries), .sources = source.text->files});
    return text;
  }

private:
  Status addFunc(const EntryModule &func) {
    Expected<fusion::Planned> planned = source.plan(func, target,
                                                    {.sample = sampleFrom(func, examples),
                                                     .describes = plannerText() != nullptr,
                                                     .ranks = stage == "schedules"});
    TILE_TRY(planned);
    if (plannerText())
      return addText(*planned.*plannerText());
    std::vector<manifest::Facts> likely = likelyFactsOf(func.signature, *planned, examples);
    for (auto [kernel, facts] : llvm::zip_equal(planned->kernels, likely))
      TILE_TRY(stage == "fused" ? addIr(kernel) : addKernel(kernel, facts));
    return {};
  }

  Status addKernel(const EntryModule &kernel, const manifest::Facts &likely) {
    Expected<std::string> part = source.emit(kernel, likely, target, stage);
    TILE_TRY(part);
    return addText(*part);
  }

  /// Null unless the stage is one of the planner's.
  std::string fusion::Planned::*plannerText() const {
    return stage == "terms"       ? &fusion::Planned::terms
           : stage == "groups"    ? &fusion::Planned::groups
           : stage == "schedules" ? &fusion::Planned::schedules
                                  : nullptr;
  }

  Status addExplanation(Expected<report::Entry> entry) {
    TILE_TRY(entry);
    explanation.entries.push_back(std::move(*entry));
    return {};
  }

  Status addWork(const EntryModule &instance) {
    Expected<report::Work> work = workOf(source, instance, examples, target);
    TILE_TRY(work);
    return addText(toJson(*work));
  }

  Status addIr(const EntryModule &instance) {
    std::string part;
    llvm::raw_string_ostream(part) << *instance.module << "\n";
    return addText(part);
  }

  Status addText(const std::string &part) {
    // Each part defines its own names, so `--split-input-file` must take them apart again.
    if (!text.empty())
      text += stage == "llvm" ? "; -----\n" : "// -----\n";
    text += part;
    return {};
  }

  Source &source;
  const sm::Target &target;
  std::string_view stage;
  core::Operands examples;
  std::string text;
  report::Explanation explanation{.target = std::string(target.name)};
  std::vector<manifest::Entry> entries;
};

Expected<std::string> emitAsNamed(Source &source, std::span<const Request> entries,
                                  std::string_view stage, core::Operands examples) {
  std::string_view arch = source.options.arch;
  if (constexpr std::string_view prefix = "work:"; stage.starts_with(prefix)) {
    arch = arch.empty() ? stage.substr(prefix.size()) : arch.substr(0, arch.find(','));
    stage = "work";
  }
  constexpr std::array stages{"ast", "tile",      "terms", "groups", "schedules", "fused",
                              "sm",  "scheduled", "nvvm",  "llvm",   "ptx"};
  constexpr std::array reports{"explain",      "explain-json",      "explain-ptx",
                               "call-explain", "call-explain-json", "call-explain-ptx",
                               "work",         "signature"};
  if (!llvm::is_contained(stages, stage) && !llvm::is_contained(reports, stage))
    return core::wrongArgument("there is no stage `", stage, "`; there are ", core::listOf(stages));
  if (stage == "ast") {
    Expected<frontend::Program> program = source.text->program();
    TILE_TRY(program);
    return program->dumpAst();
  }
  auto targets = core::targetsNamed(arch.empty() ? core::defaultArch : arch);
  TILE_TRY(targets);
  if (stage == "ptx")
    return writeModule(source, entries, *targets, examples);
  if (targets->size() > 1 && stage != "signature")
    return core::wrongArgument("only a module has several targets; name one for `",
                               explains(stage) ? "explain" : stage, "`");
  StageWriter writer(source, *targets->front(), stage, examples);
  for (const Request &entry : entries)
    TILE_TRY(writer.add(entry));
  return writer.finish();
}

} // namespace

Expected<std::string> emit(Source &source, std::span<const Request> entries, std::string_view stage,
                           core::Operands examples) {
  const SourceText::Files &files = source.text->files, portable = withPortableNames(files);
  if (stage != "ptx" || std::ranges::equal(files, portable, {}, &manifest::SourceFile::name,
                                           &manifest::SourceFile::name))
    return emitAsNamed(source, entries, stage, examples);
  // Names reach a module through its manifest, its line table and its assertions.
  core::Options options = source.options;
  options.warn = [&](const std::string &text) {
    source.warn(withRealNames(text, portable, files));
  };
  Source renamed(std::make_shared<SourceText>(portable, source.text->gradients), options);
  Expected<std::string> module = emitAsNamed(renamed, entries, stage, examples);
  if (!module)
    return Error{module.error().code, withRealNames(module.error().message, portable, files)};
  return module;
}

} // namespace tilec::jit
