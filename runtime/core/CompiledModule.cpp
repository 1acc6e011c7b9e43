//===- CompiledModule.cpp - A .ptx that tilec wrote -----------------------===//
#include "runtime/core/CompiledModule.h"

#include "runtime/core/Facts.h"
#include "runtime/core/FuncCode.h"
#include "runtime/core/Message.h"
#include "runtime/core/Targets.h"

#include <algorithm>

namespace tilec::core {
namespace {

using File = std::shared_ptr<const manifest::Module>;

/// Loads the first variant whose facts hold.
class StoredKernel final : public KernelCode {
public:
  StoredKernel(Device &device, File file, const std::string &entry,
               const manifest::Signature &signature, std::span<const manifest::Kernel> variants)
      : KernelCode(device, signature), file(std::move(file)), entry(entry), variants(variants) {}

  bool serves(const Call &call) const override { return bool(chooseFacts(call)); }

private:
  Expected<manifest::Facts> chooseFacts(const Call &call) const override {
    std::optional<std::string> broken;
    for (const manifest::Kernel &variant : variants) {
      broken = findBrokenFact(variant.facts, call);
      if (!broken)
        return variant.facts;
    }
    return wrongArgument("the module's code for `", entry, "` assumes that ", *broken);
  }

  Expected<std::shared_ptr<Executable>> build(const manifest::Facts &facts) const override {
    const auto &variant = *std::ranges::find(variants, facts, &manifest::Kernel::facts);
    return loadKernel(*device.driver(), file->ptxOf(variant), variant, entry);
  }

  File file;
  const std::string &entry; ///< The name of the func that launches it, or else its own.
  std::span<const manifest::Kernel> variants;
};

/// Of those that can run entry `index` on `gpu`, the one with the `wanted` instructions, and then
/// the most shared memory; or null.
File choose(std::span<const File> files, std::size_t index, const driver::Properties &gpu,
            const sm::Target &wanted, bool insists) {
  auto merit = [&](const File &file) {
    const sm::Target *own = sm::findTarget(file->manifest.arch);
    bool isAlike = own && &own->code == &wanted.code;
    bool serves = isAlike || (own && !insists && understands(gpu, *own));
    for (const manifest::Kernel *variant : file->manifest.entries[index].allVariants())
      serves &= variant->sharedBytes <= wanted.sharedBytes;
    return std::tuple(serves, isAlike, own ? own->sharedBytes : 0);
  };
  const File &best = *std::ranges::max_element(files, {}, merit);
  return std::get<0>(merit(best)) ? best : nullptr;
}

Expected<std::shared_ptr<Code>> codeFor(std::span<const File> files, std::size_t index,
                                        const Options &options, Rebuilder rebuild, Device &device) {
  File file;
  if (device.driver()) {
    const driver::Properties &gpu = device.driver()->properties();
    Expected<const sm::Target *> wanted = targetFor(gpu, options.arch);
    TILE_TRY(wanted);
    file = choose(files, index, gpu, **wanted, !options.arch.empty());
  }
  if (!file)
    return rebuild(files[0]->manifest, files[0]->manifest.entries[index], options, device);

  const manifest::Entry &entry = file->manifest.entries[index];
  if (!isFunc(entry.signature))
    return std::shared_ptr<Code>(std::make_shared<StoredKernel>(device, file, entry.signature.name,
                                                                entry.signature, entry.variants));
  PlannedFunc func{entry.signature, entry.plan};
  for (const manifest::PlannedKernel &kernel : entry.kernels)
    func.kernels.push_back(std::make_unique<StoredKernel>(device, file, entry.signature.name,
                                                          kernel.signature, kernel.variants));
  return makeFuncCode(device, std::move(func));
}

class CompiledEntry final : public Entry {
public:
  explicit CompiledEntry(std::shared_ptr<Instance> only) : instance(std::move(only)) {
    for (const manifest::Argument &each : instance->signature.arguments)
      arguments.push_back(
          {each.name, each.isTensor, each.mode, int(each.shape.size()), false, each.isResult});
  }
  Expected<std::shared_ptr<Instance>> instanceFor(Operands, const std::shared_ptr<Device> &,
                                                  Destination) override {
    return instance;
  }
  Expected<std::vector<Trial>> tune(Operands, const std::shared_ptr<Device> &) override {
    return wrongArgument("`", instance->signature.name, "` is compiled already; tune its source");
  }
  Expected<std::string> emit(std::string_view stage, Operands) override {
    if (stage == "signature")
      return manifest::toJson({.entries = {{instance->signature}}});
    return wrongArgument("`", instance->signature.name, "` is compiled already");
  }

private:
  std::shared_ptr<Instance> instance;
};

/// The value that `name` was compiled with, if it has one.
std::optional<manifest::Value> valueOf(const manifest::Entry &entry, const std::string &name) {
  for (const auto *values : {&entry.definitions, &entry.signature.parameters})
    if (auto found = values->find(name); found != values->end())
      return found->second;
  return std::nullopt;
}

Status checkGradients(const manifest::Manifest &manifest, const Options &options,
                      const std::string &fileName) {
  bool lacksPairs = options.gradients.order > manifest.gradients.order;
  if (lacksPairs || (options.deterministic && !manifest.deterministic))
    return wrongArgument("`", fileName, "` is compiled already; compile the source with `",
                         !lacksPairs                   ? "--deterministic"
                         : options.gradients.order > 1 ? concat("grad=", options.gradients.order)
                                                       : "--grad",
                         "`");
  return {};
}

class CompiledModule final : public Module {
public:
  CompiledModule(std::vector<File> targets, const std::string &name, Options options,
                 Rebuilder rebuild)
      : files(std::move(targets)), file(files[0]), options(std::move(options)), rebuild(rebuild) {
    fileName = name;
    for (const manifest::Entry &entry : file->manifest.entries)
      entryNames.push_back(entry.signature.name);
  }

  Expected<std::shared_ptr<Entry>> entry(std::size_t index,
                                         const manifest::Definitions &definitions) override {
    const manifest::Entry &entry = file->manifest.entries[index];
    manifest::Definitions wanted = definitions;
    for (const auto &definition : options.definitions) {
      auto has = [&](const manifest::Entry &any) {
        return valueOf(any, definition.first).has_value();
      };
      if (has(entry) || std::ranges::none_of(file->manifest.entries, has))
        wanted.insert(definition);
    }
    for (const auto &[name, value] : wanted) {
      std::optional<manifest::Value> fixed = valueOf(entry, name);
      if (fixed != value)
        return wrongArgument("`", fileName, "` was compiled with ",
                             fixed ? concat("`", name, "` = ", spell(*fixed))
                                   : concat("no value for `", name, "`"),
                             "; compile the source to set it to ", spell(value));
    }
    auto build = [files = files, index, options = options, rebuild = rebuild](Device &device) {
      return codeFor(files, index, options, rebuild, device);
    };
    return std::shared_ptr<Entry>(
        std::make_shared<CompiledEntry>(std::make_shared<Instance>(entry.signature, build)));
  }

  Expected<std::string> emit(std::vector<std::size_t>, std::string_view) override {
    return wrongArgument("`", fileName, "` is compiled already");
  }

  Expected<std::shared_ptr<Module>> derive(const Options &given) override {
    TILE_TRY(checkGradients(file->manifest, given, fileName));
    Options own = options;
    own.warn = given.warn;
    for (const auto &[name, value] : given.definitions)
      own.definitions[name] = value;
    return std::shared_ptr<Module>(std::make_shared<CompiledModule>(files, fileName, own, rebuild));
  }

private:
  std::vector<File> files;
  File file; ///< The first, whose entries are those of all.
  Options options;
  Rebuilder rebuild;
};

} // namespace

Expected<std::shared_ptr<Module>> openCompiled(std::string_view text, const std::string &fileName,
                                               const Options &options, Rebuilder rebuild) {
  Expected<std::vector<manifest::Module>> read = manifest::readModules(text);
  if (!read)
    return Error{read.error().code, concat("cannot load `", fileName, "`: ", read.error().message)};
  std::vector<File> files;
  for (manifest::Module &each : *read)
    files.push_back(std::make_shared<manifest::Module>(std::move(each)));
  File file = files[0];
  if (!std::ranges::includes(file->manifest.hints, options.hints) ||
      (options.precise && !file->manifest.precise) || (options.debug && !file->manifest.debug))
    return wrongArgument("`", fileName,
                         "` is compiled already; compile the source to change its "
                         "hints, its precision or its asserts");
  TILE_TRY(checkGradients(file->manifest, options, fileName));
  return std::shared_ptr<Module>(
      std::make_shared<CompiledModule>(std::move(files), fileName, options, rebuild));
}

} // namespace tilec::core
