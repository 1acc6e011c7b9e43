//===- OpenModule.cpp - A source file as a module -------------------------===//
#include "jit/AheadOfTime.h"
#include "jit/Open.h"
#include "jit/Tunable.h"
#include "runtime/core/CompiledModule.h"
#include "runtime/core/Message.h"
#include "support/Workers.h"

#include <algorithm>

namespace tilec::jit {
namespace {

using manifest::Definitions;

class SourceEntry final : public core::Entry {
public:
  SourceEntry(std::shared_ptr<Source> source, std::shared_ptr<Winners> winners,
              const frontend::EntryOutline &outline, Definitions given)
      : source(std::move(source)), winners(std::move(winners)), outline(outline),
        given(std::move(given)) {
    for (const frontend::ArgumentOutline &each : outline.arguments)
      arguments.push_back(
          {each.name, each.isTensor, each.mode,
           each.hasLeadingAxes() || each.isSaved ? -1 : int(each.axisParameters.size()),
           each.isSaved || (each.isTensor && isOpen(each.typeParameter)), each.isResult});
  }

  Expected<std::shared_ptr<core::Instance>> instanceFor(core::Operands operands,
                                                        const std::shared_ptr<core::Device> &device,
                                                        core::Destination stream) override {
    Expected<Tunable *> tunable = tunableFor(operands);
    TILE_TRY(tunable);
    return device ? (*tunable)->choose(device, operands, stream) : (*tunable)->defaults;
  }

  Expected<std::vector<core::Trial>> tune(core::Operands operands,
                                          const std::shared_ptr<core::Device> &device) override {
    Expected<Tunable *> tunable = tunableFor(operands);
    TILE_TRY(tunable);
    return (*tunable)->tune(device, operands);
  }

  Expected<std::string> emit(std::string_view stage, core::Operands examples) override {
    Request request{outline.name, given};
    request.definitions.merge(takeFrom(examples));
    // An optional tensor is left out by `-D`, not for want of an example.
    std::erase_if(request.definitions, [&](const auto &each) {
      return !isOfOneCall(stage) && each.second == manifest::Value() && !given.contains(each.first);
    });
    // A func's passes take its arguments first, so its examples serve them too.
    std::vector<Request> requests{request};
    for (const frontend::EntryOutline &other : source->text->outlines)
      if (other.source == outline.name && !isOfOneCall(stage) && stage != "signature")
        requests.push_back({other.name, request.definitions});
    return jit::emit(*source, requests, stage, examples);
  }

private:
  Expected<Tunable *> tunableFor(core::Operands operands) {
    Definitions taken = takeFrom(operands);
    std::lock_guard lock(mutex);
    if (auto found = tunables.find(taken); found != tunables.end())
      return &found->second;
    Request request{outline.name, given};
    request.definitions.insert(taken.begin(), taken.end());
    Expected<Instantiated> made = instantiate(source, request);
    TILE_TRY(made);
    return &tunables.try_emplace(taken, source, request, std::move(*made), winners).first->second;
  }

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
      for (const auto &[parameter, value] : argument.shownBy(tensor->shape))
        if (isOpen(parameter))
          taken.emplace(parameter, value);
    }
    return taken;
  }

  std::shared_ptr<Source> source;
  std::shared_ptr<Winners> winners;
  const frontend::EntryOutline &outline;
  Definitions given;
  std::mutex mutex;
  std::map<Definitions, Tunable> tunables;
};

class SourceModule final : public core::Module {
public:
  explicit SourceModule(std::shared_ptr<Source> parsed)
      : source(std::move(parsed)), outlines(source->text->outlines) {
    fileName = source->text->files.front().name;
    for (const frontend::EntryOutline &outline : outlines) {
      entryNames.push_back(outline.name);
      derivedEntries += !outline.source.empty();
    }
  }

  Expected<std::shared_ptr<core::Entry>> entry(std::size_t index, const Definitions &own) override {
    Expected<Definitions> definitions = definitionsFor(outlines[index], own);
    TILE_TRY(definitions);
    return std::shared_ptr<core::Entry>(
        std::make_shared<SourceEntry>(source, winners, outlines[index], *definitions));
  }

  Expected<std::string> emit(std::vector<std::size_t> indices, std::string_view stage) override {
    if (stage == "imports") { // For `tilec`: each name after its length, as it may hold any byte.
      std::string names;
      for (const manifest::SourceFile &file : llvm::drop_begin(source->text->files))
        names += core::concat(file.name.size(), " ", file.name);
      return names;
    }
    if (outlines.empty() && stage != "ast")
      return find(nullptr).error();

    std::vector<Request> requests;
    for (auto [index, outline] : llvm::enumerate(outlines)) {
      auto isChosen = [&](size_t each) {
        return each == index || outlines[each].name == outline.source;
      };
      if (!indices.empty() && llvm::none_of(indices, isChosen))
        continue;
      Expected<Definitions> definitions = definitionsFor(outline, {});
      TILE_TRY(definitions);
      requests.push_back({outline.name, *definitions});
    }
    return jit::emit(*source, requests, stage);
  }

  Expected<std::shared_ptr<core::Module>> derive(const core::Options &given) override {
    core::Options options = source->options;
    options.gradients = given.gradients;
    options.deterministic |= given.deterministic;
    options.warn = given.warn;
    for (const auto &[name, value] : given.definitions)
      options.definitions[name] = value;
    auto text = abandonable([text = source->text, options] {
      return text->withGradients(options.gradients, options.definitions);
    });
    TILE_TRY(text);
    return std::shared_ptr<core::Module>(
        std::make_shared<SourceModule>(std::make_shared<Source>(*text, options)));
  }

private:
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
  std::shared_ptr<Winners> winners = std::make_shared<Winners>();
  llvm::ArrayRef<frontend::EntryOutline> outlines;
};

Expected<std::shared_ptr<core::Code>> rebuild(const manifest::Manifest &manifest,
                                              const manifest::Entry &entry,
                                              const core::Options &given, core::Device &device) {
  core::Options options = given;
  options.hints = manifest.hints;
  options.precise = manifest.precise;
  options.deterministic = manifest.deterministic;
  options.language = manifest::Language(manifest.language);
  auto source = std::make_shared<Source>(
      std::make_shared<SourceText>(manifest.sources, manifest.gradients), options);
  Expected<Instantiated> made =
      instantiate(source, {entry.signature.name, entry.definitions, true});
  TILE_TRY(made);
  // Arguments are checked against the manifest, and the code trusts them.
  auto same = [](const manifest::Argument &a, const manifest::Argument &b) {
    return a.isTensor == b.isTensor && a.absent == b.absent && a.type == b.type &&
           a.mode == b.mode &&
           std::ranges::equal(a.shape, b.shape, {}, &manifest::Extent::text,
                              &manifest::Extent::text);
  };
  const manifest::Signature &found = made->signature;
  if (!std::ranges::equal(found.arguments, entry.signature.arguments, same) ||
      found.dimensions != entry.signature.dimensions || isFunc(found) != isFunc(entry.signature))
    return Error{ErrorCode::Program,
                 "the module's source does not give the signature in its manifest"};
  return made->build(device);
}

} // namespace

Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options) {
  if (manifest::isModule(text) || fileName.ends_with(".ptx"))
    return core::openCompiled(text, fileName, options, rebuild);
  manifest::SourceFile file{fileName, std::move(text)};
  auto source = abandonable(std::bind_front(SourceText::open, file, options.includeFolders));
  TILE_TRY(source);
  std::shared_ptr<core::Module> module =
      std::make_shared<SourceModule>(std::make_shared<Source>(*source, options));
  return options.gradients.order > 0 ? module->derive(options) : module;
}

} // namespace tilec::jit
