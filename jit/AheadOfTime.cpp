//===- AheadOfTime.cpp - A module's text, or that of an earlier stage -----===//
#include "jit/AheadOfTime.h"

#include "jit/Explain.h"
#include "jit/Portable.h"
#include "jit/Samples.h"
#include "jit/Work.h"
#include "runtime/core/LikelyFacts.h"
#include "runtime/core/Message.h"
#include "runtime/core/Targets.h"

namespace tilec::jit {
namespace {

using core::concat;
using tile::EntryModule;

/// Takes entries as far as one stage, and gathers what that gives.
class StageWriter {
public:
  StageWriter(Source &source, const sm::Target &target, std::string_view stage,
              core::Operands examples)
      : source(source), target(target), stage(stage), examples(examples) {}

  Status add(const Request &request) {
    Expected<Lowered> lowered = source.lower(request);
    TILE_TRY(lowered);
    const EntryModule &instance = lowered->instance;
    manifest::Entry &entry = entries.emplace_back(instance.signature, request.definitions);
    if (stage == "signature")
      return {};
    if (stage == "work")
      return addWork(instance);
    TILE_TRY(core::checkExamples(instance.signature, examples));
    if (stage == "tile")
      return addIr(instance);
    if (instance.func())
      return addFunc(instance, entry);
    if (plannerText())
      return addText("kernel " + instance.signature.name + " is not planned\n");
    manifest::Facts likely = core::likelyFacts(instance.signature, examples);
    if (explains())
      return addExplanation(explain(source, instance, likely, target, stage == "explain-ptx"));
    return addKernel(instance, likely, entry.variants);
  }

  Expected<std::string> finish() {
    if (explains())
      return stage == "explain" ? toText(explanation) : toJson(explanation);
    if (stage == "signature")
      return manifest::toJson({.entries = std::move(entries), .sources = source.text->files});
    if (stage != "ptx")
      return text;
    Expected<std::string> preamble = source.preamble(target, leastVersion);
    TILE_TRY(preamble);
    const core::Options &options = source.options;
    return manifest::writeModule(
        {{std::string(target.name), options.hints, options.precise,
          /*debug=*/true, std::move(entries), source.text->files, int(options.language)},
         *preamble,
         std::move(variantTexts)});
  }

private:
  Status addFunc(const EntryModule &func, manifest::Entry &entry) {
    Expected<fusion::Planned> planned =
        source.plan(func, target, samplesFrom(func, examples), explains() || plannerText());
    TILE_TRY(planned);
    if (plannerText())
      return addText(*planned.*plannerText());
    entry.plan = planned->plan;
    std::vector<const manifest::Signature *> signatures;
    for (const EntryModule &kernel : planned->kernels)
      signatures.push_back(&kernel.signature);
    std::vector<manifest::Facts> likely =
        core::likelyFacts(func.signature, entry.plan, signatures, examples);
    if (explains())
      return addExplanation(
          explain(source, func, *planned, likely, target, stage == "explain-ptx"));
    for (auto [kernel, facts] : llvm::zip_equal(planned->kernels, likely))
      TILE_TRY(stage == "fused" ? addIr(kernel)
                                : addKernel(kernel, facts,
                                            entry.kernels.emplace_back(kernel.signature).variants));
    return {};
  }

  Status addKernel(const EntryModule &kernel, const manifest::Facts &likely,
                   std::vector<manifest::Kernel> &variants) {
    if (stage != "ptx") {
      Expected<std::string> part = source.emit(kernel, likely, target, stage);
      TILE_TRY(part);
      return addText(*part);
    }
    for (const auto &[variant, facts] :
         {std::pair("_fast", likely), std::pair("_general", core::noFacts(kernel.signature))}) {
      // A kernel may be an entry and be launched by funcs, with other parameters each time.
      std::string symbol = kernel.signature.name + variant;
      for (int copy = 2; variantTexts.contains(symbol); ++copy)
        symbol = concat(kernel.signature.name, variant, copy);
      auto compiled = source.compile(kernel, facts, symbol, target);
      TILE_TRY(compiled);
      variantTexts[symbol] = std::move(compiled->ptx);
      leastVersion = std::max(leastVersion, codegen::leastPtxVersion(compiled->kernel));
      variants.push_back(std::move(compiled->kernel));
    }
    return {};
  }

  bool explains() const { return stage.starts_with("explain"); }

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
  std::map<std::string, std::string> variantTexts;
  int leastVersion = 0;
};

Expected<std::string> emitAsNamed(Source &source, std::span<const Request> entries,
                                  std::string_view stage, core::Operands examples) {
  constexpr std::array stages{"ast", "tile",      "terms", "groups", "schedules", "fused",
                              "sm",  "scheduled", "nvvm",  "llvm",   "ptx"};
  constexpr std::array reports{"explain", "explain-json", "explain-ptx", "work", "signature"};
  if (!llvm::is_contained(stages, stage) && !llvm::is_contained(reports, stage))
    return core::wrongArgument("there is no stage `", stage, "`; there are ", core::listOf(stages));
  if (stage == "ast") {
    Expected<frontend::Program> program = source.text->program();
    TILE_TRY(program);
    return program->dumpAst();
  }
  const std::string &arch = source.options.arch;
  auto targets = core::targetsNamed(arch.empty() ? core::defaultArch : arch);
  TILE_TRY(targets);
  targets->resize(stage == "signature" ? 1 : targets->size());
  if (targets->size() > 1 && stage != "ptx")
    return core::wrongArgument("only a module has several targets; name one for `",
                               stage.starts_with("explain") ? "explain" : stage, "`");
  std::vector<std::string> parts;
  for (const sm::Target *target : *targets) {
    StageWriter writer(source, *target, stage, examples);
    for (const Request &entry : entries)
      TILE_TRY(writer.add(entry));
    Expected<std::string> part = writer.finish();
    TILE_TRY(part);
    parts.push_back(std::move(*part));
  }
  return parts.size() == 1 ? parts[0] : manifest::joinModules(parts);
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
  Source renamed(std::make_shared<SourceText>(portable), options);
  Expected<std::string> module = emitAsNamed(renamed, entries, stage, examples);
  if (!module)
    return Error{module.error().code, withRealNames(module.error().message, portable, files)};
  return module;
}

} // namespace tilec::jit
