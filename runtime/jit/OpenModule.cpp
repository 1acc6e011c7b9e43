//===- OpenModule.cpp - A source file as a module -------------------------===//
#include "runtime/core/CompiledModule.h"
#include "runtime/core/Facts.h"
#include "runtime/core/Message.h"
#include "runtime/jit/Imports.h"
#include "runtime/jit/Interpreted.h"
#include "runtime/jit/Open.h"

#include <algorithm>

namespace tilec::jit {
namespace {

using manifest::Definitions;

/// Compiles for the facts that it sees.
class SourceInstance final : public core::Instance {
public:
  SourceInstance(manifest::Signature signature, std::shared_ptr<Source> source, Request request)
      : Instance(std::move(signature)), source(std::move(source)), request(std::move(request)) {}

private:
  Expected<manifest::Facts> chooseFacts(const core::Call &call) const override {
    return core::observeFacts(call);
  }

  Expected<std::shared_ptr<core::Executable>> build(driver::Driver &driver,
                                                    const manifest::Facts &facts) const override {
    Expected<Lowered> lowered = source->lower(request);
    TILE_TRY(lowered);
    return source->load(*lowered, facts, driver);
  }

  Expected<std::shared_ptr<core::Executable>> buildForInterpreter() const override {
    Expected<Lowered> lowered = source->lower(request);
    TILE_TRY(lowered);
    return interpret(std::move(*lowered));
  }

  std::shared_ptr<Source> source;
  Request request;
};

class SourceEntry final : public core::Entry {
public:
  SourceEntry(std::shared_ptr<Source> source, const frontend::EntryOutline &outline,
              Definitions given)
      : source(std::move(source)), outline(outline), given(std::move(given)) {
    for (const frontend::ArgumentOutline &each : outline.arguments)
      arguments.push_back({each.name, each.isTensor, each.mode, int(each.axisParameters.size()),
                           each.isTensor && isOpen(each.typeParameter)});
  }

  Expected<std::shared_ptr<core::Instance>> instanceFor(core::Operands operands) override {
    Definitions taken = takeFrom(operands);
    std::lock_guard lock(mutex);
    if (auto found = instances.find(taken); found != instances.end())
      return found->second;
    Request request{outline.name, given};
    request.definitions.insert(taken.begin(), taken.end());
    Expected<Lowered> lowered = source->lower(request);
    TILE_TRY(lowered);
    return instances[taken] =
               std::make_shared<SourceInstance>(lowered->instance.signature, source, request);
  }

private:
  bool isOpen(const std::string &parameter) const {
    return !parameter.empty() && !given.contains(parameter);
  }

  /// The first argument that names a parameter sets it; `bind` then checks the rest.
  Definitions takeFrom(core::Operands operands) const {
    Definitions taken;
    for (std::size_t i = 0; i < outline.arguments.size(); ++i) {
      const frontend::ArgumentOutline &argument = outline.arguments[i];
      const core::Tensor *tensor = core::tensorAt(operands, i);
      if (argument.isTensor && argument.hasDefault && !tensor)
        taken.emplace(argument.name, manifest::None());
      if (!argument.isTensor || !tensor)
        continue;
      if (tensor->typed && isOpen(argument.typeParameter))
        taken.emplace(argument.typeParameter, tensor->type);
      if (tensor->shape.size() == argument.axisParameters.size())
        for (auto [parameter, extent] : llvm::zip(argument.axisParameters, tensor->shape))
          if (isOpen(parameter) && extent >= 0)
            taken.emplace(parameter, extent);
    }
    return taken;
  }

  std::shared_ptr<Source> source;
  const frontend::EntryOutline &outline;
  Definitions given;
  std::mutex mutex;
  std::map<Definitions, std::shared_ptr<core::Instance>> instances;
};

class SourceModule final : public core::Module {
public:
  explicit SourceModule(std::shared_ptr<Source> parsed)
      : source(std::move(parsed)), outlines(source->program.entries()) {
    fileName = source->files.front().name;
    for (const frontend::EntryOutline &outline : outlines)
      entryNames.push_back(outline.name);
  }

  Expected<std::shared_ptr<core::Entry>> entry(std::size_t index, const Definitions &own) override {
    if (outlines[index].isFunc)
      TILE_TRY(source->lower({outlines[index].name, {}}));
    Expected<Definitions> definitions = definitionsFor(outlines[index], own);
    TILE_TRY(definitions);
    return std::shared_ptr<core::Entry>(
        std::make_shared<SourceEntry>(source, outlines[index], *definitions));
  }

  Expected<std::string> emit(std::optional<std::size_t> index, std::string_view stage) override {
    constexpr std::array stages{"ast", "tile", "fused", "sm", "scheduled", "nvvm", "llvm", "ptx"};
    if (!llvm::is_contained(stages, stage))
      return core::wrongArgument("there is no stage `", stage, "`; there are ",
                                 core::listOf(stages));
    if (stage == "ast")
      return source->program.dumpAst();
    if (outlines.empty())
      return find(nullptr).error();

    manifest::Module module{{std::string(source->archAheadOfTime()),
                             source->options.hints,
                             source->options.precise,
                             source->options.debug,
                             {},
                             source->files}};
    std::string text;
    for (const auto &outline : index ? outlines.slice(*index, 1) : outlines) {
      if (!index && outline.isFunc &&
          !llvm::all_of(outlines, [](auto &any) { return any.isFunc; })) {
        source->options.warn(
            core::concat(fileName, ": warning: `", outline.name,
                         "` is left out, as this release cannot compile a `func`"));
        continue;
      }
      Expected<Definitions> definitions = definitionsFor(outline, {});
      TILE_TRY(definitions);
      Expected<Lowered> lowered = source->lower({outline.name, *definitions});
      TILE_TRY(lowered);
      if (stage == "ptx") {
        TILE_TRY(addEntry(module, *lowered, *definitions));
        continue;
      }
      Expected<std::string> part = source->emit(*lowered, stage);
      TILE_TRY(part);
      // Each part defines its own names, so `--split-input-file` must take them apart again.
      text += (text.empty() ? "" : stage == "llvm" ? "; -----\n" : "// -----\n") + *part;
    }
    if (stage != "ptx")
      return text;
    Expected<std::string> preamble = source->preamble(module.manifest.arch);
    TILE_TRY(preamble);
    module.preamble = *preamble;
    return manifest::writeModule(module);
  }

private:
  Status addEntry(manifest::Module &module, const Lowered &lowered,
                  const Definitions &definitions) {
    const manifest::Signature &signature = lowered.instance.signature;
    manifest::Entry entry{signature, definitions};
    for (const auto &[variant, facts] : {std::pair("fast", core::likelyFacts(signature)),
                                         std::pair("general", core::noFacts(signature))}) {
      auto compiled =
          source->compile(lowered, facts, signature.name + "_" + variant, module.manifest.arch);
      TILE_TRY(compiled);
      module.texts[compiled->kernel.symbol] = std::move(compiled->ptx);
      entry.variants.push_back(std::move(compiled->kernel));
    }
    module.manifest.entries.push_back(std::move(entry));
    return {};
  }

  /// Adds the module's definitions, less those that are meant for other entries.
  Expected<Definitions> definitionsFor(const frontend::EntryOutline &outline,
                                       Definitions own) const {
    for (const auto &definition : source->options.definitions) {
      auto takes = [&](const frontend::EntryOutline &any) { return any.takes(definition.first); };
      if (takes(outline) || llvm::none_of(outlines, takes))
        own.insert(definition);
    }
    for (const auto &[name, value] : own)
      if (!outline.takes(name))
        return core::wrongArgument("`", outline.name,
                                   "` has no parameter, dimension or optional tensor `", name, "`",
                                   outline.parameters.empty() ? "" : "; its parameters are ",
                                   core::listOf(outline.parameters));
    return own;
  }

  std::shared_ptr<Source> source;
  llvm::ArrayRef<frontend::EntryOutline> outlines;
};

Expected<std::shared_ptr<core::Executable>>
rebuild(const manifest::Manifest &manifest, const manifest::Entry &entry,
        const core::Options &given, driver::Driver *driver, const manifest::Facts &facts) {
  const manifest::SourceFile &main = manifest.sources.front();
  auto program =
      frontend::Program::parse(main.text, main.name, importsFromRecord(manifest.sources));
  TILE_TRY(program);
  core::Options options = given;
  options.hints = manifest.hints;
  options.precise = manifest.precise;
  options.debug = manifest.debug;
  Source source(manifest.sources, options, *program);
  Expected<Lowered> lowered = source.lower({entry.signature.name, entry.definitions});
  TILE_TRY(lowered);
  // Arguments are checked against the manifest, and the code trusts them.
  auto same = [](const manifest::Argument &a, const manifest::Argument &b) {
    return a.isTensor == b.isTensor && a.absent == b.absent && a.type == b.type &&
           a.mode == b.mode &&
           std::ranges::equal(a.shape, b.shape, {}, &manifest::Extent::text,
                              &manifest::Extent::text);
  };
  const manifest::Signature &found = lowered->instance.signature;
  if (!std::ranges::equal(found.arguments, entry.signature.arguments, same) ||
      found.dimensions != entry.signature.dimensions)
    return Error{ErrorCode::Program,
                 "the module's source does not give the signature in its manifest"};
  return driver ? source.load(*lowered, facts, *driver) : interpret(std::move(*lowered));
}

} // namespace

Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options) {
  if (manifest::isModule(text) && text.size() > maxModuleSize)
    return Error{ErrorCode::Program,
                 core::concat("cannot load `", fileName, "`: a module may have at most ",
                              maxModuleSize >> 20, " MiB")};
  if (manifest::isModule(text) || fileName.ends_with(".ptx"))
    return core::openCompiled(text, fileName, options, rebuild);
  auto source = Source::parse({fileName, std::move(text)}, options);
  TILE_TRY(source);
  return std::shared_ptr<core::Module>(std::make_shared<SourceModule>(*source));
}

} // namespace tilec::jit
