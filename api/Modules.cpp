//===- Modules.cpp - Modules, entries and plans of tile.h -----------------===//
#include "api/Dlpack.h"
#include "api/Handles.h"
#include "api/Launcher.h"
#include "api/Open.h"
#include "api/Values.h"
#include "manifest/Manifest.h"
#include "runtime/cuda/CudaDevice.h"
#include "support/File.h"

#include <algorithm>
#include <cstring>

using namespace tilec;
using api::deliver;
using api::guard;

struct TileEntry final : api::Holder<std::shared_ptr<core::Entry>> {
  explicit TileEntry(std::shared_ptr<core::Entry> entry) : Holder(std::move(entry)) {
    for (const core::ArgumentOutline &each : value->arguments) {
      TileRole role = !each.isTensor                     ? TILE_ROLE_SCALAR
                      : each.mode == manifest::Mode::In  ? TILE_ROLE_IN
                      : each.mode == manifest::Mode::Out ? TILE_ROLE_OUT
                                                         : TILE_ROLE_INOUT;
      infos.push_back({each.name.c_str(), role, each.rank, each.typeIsOpen, each.isResult});
    }
  }

  std::vector<TileArgumentInfo> infos;
};

struct TilePlan final : api::Object {
  explicit TilePlan(core::Launchable plan) : launcher(std::move(plan)) {}
  api::Launcher launcher;
};

struct TileTuning final : api::Holder<std::vector<core::Trial>> {
  explicit TileTuning(std::vector<core::Trial> all) : Holder(std::move(all)) {
    for (const auto &[candidate, milliseconds, skipped] : value) {
      std::vector<TileSetting> &own = settings.emplace_back();
      for (const auto &[name, setting] : candidate.definitions)
        own.push_back({name.c_str(), api::writeValue(setting)});
      for (const auto &[name, hint] : candidate.hints)
        own.push_back({name.c_str(), api::writeValue(std::int64_t{hint})});
      std::size_t definitions = candidate.definitions.size();
      trials.push_back({own.data(), definitions, own.data() + definitions, candidate.hints.size(),
                        milliseconds, skipped.empty() ? nullptr : skipped.c_str()});
    }
  }

  std::vector<std::vector<TileSetting>> settings;
  std::vector<TileTrial> trials;
};

namespace {

Expected<std::vector<core::Operand>> operandsOf(const TileEntry *entry, const TileValue *arguments,
                                                size_t count, bool allowUntyped = false) {
  return api::readOperands(arguments, count, api::namesOf(entry->value->arguments), allowUntyped);
}

Status open(std::string text, const char *name, const TileOptions *given, TileModule **module) {
  Expected<core::Options> options = api::readOptions(given);
  TILE_TRY(options);
  return deliver(api::openModule(std::move(text), name, *options), module);
}

} // namespace

TileError *tile_module_open(const char *path, const TileOptions *options, TileModule **module) {
  return guard("tile_module_open", {path, module}, [&]() -> Status {
    Expected<std::string> text = readFile(path, manifest::maxModuleSize);
    TILE_TRY(text);
    return open(std::move(*text), path, options, module);
  });
}

TileError *tile_module_from_source(const char *text, size_t bytes, const char *name,
                                   const TileOptions *options, TileModule **module) {
  text = bytes ? text : "";
  return guard("tile_module_from_source", {text, name, module},
               [&] { return open({text, bytes}, name, options, module); });
}

TileError *tile_module_derive(const TileModule *module, const TileOptions *options,
                              TileModule **derived) {
  return guard("tile_module_derive", {module, derived}, [&]() -> Status {
    Expected<core::Options> given = api::readOptions(options);
    TILE_TRY(given);
    return deliver(module->value->derive(*given), derived);
  });
}

TileError *tile_inspect(const TileSource *sources, size_t count, const TileOptions *options,
                        TileText **json) {
  return guard("tile_inspect", {sources, json}, [&]() -> Status {
    std::vector<manifest::SourceFile> files;
    for (const auto &[name, text, bytes] : std::span(sources, count)) {
      if (!name || (!text && bytes))
        return core::wrongArgument("`tile_inspect` was given a null pointer");
      files.push_back({name, {text, text + bytes}});
    }
    if (files.empty())
      return core::wrongArgument("`tile_inspect` was given no source");
    Expected<core::Options> given = api::readOptions(options);
    TILE_TRY(given);
    return deliver(api::inspect(std::move(files), *given), json);
  });
}

const char *tile_module_entry_name(const TileModule *module, size_t index) {
  bool exists = module && index < module->value->entryNames.size();
  return exists ? module->value->entryNames[index].c_str() : nullptr;
}

TileError *tile_module_emit(TileModule *module, const char *entry, const char *stage,
                            TileText **text) {
  return guard("tile_module_emit", {module, stage, text}, [&]() -> Status {
    std::vector<size_t> indices;
    for (const char *at = entry; at;) {
      size_t length = std::strcspn(at, ",");
      Expected<size_t> index = module->value->find(std::string(at, length).c_str());
      TILE_TRY(index);
      indices.push_back(*index);
      at = at[length] ? at + length + 1 : nullptr;
    }
    return deliver(module->value->emit(indices, stage), text);
  });
}

TileError *tile_module_entry(TileModule *module, const char *name, const TileSetting *definitions,
                             size_t numDefinitions, TileEntry **entry) {
  return guard("tile_module_entry", {module, entry}, [&]() -> Status {
    Expected<size_t> index = module->value->find(name);
    TILE_TRY(index);
    Expected<manifest::Definitions> settings = api::readSettings(definitions, numDefinitions);
    TILE_TRY(settings);
    return deliver(module->value->entry(*index, *settings), entry);
  });
}

const TileArgumentInfo *tile_entry_argument(const TileEntry *entry, size_t index) {
  return entry && index < entry->infos.size() ? &entry->infos[index] : nullptr;
}

/// Calls `use` with the signature that `arguments` give the entry, which has an argument `index`.
static Status withSignature(TileEntry *entry, const TileValue *arguments, size_t count,
                            size_t index, const auto &use) {
  auto operands = operandsOf(entry, arguments, count, /*allowUntyped=*/true);
  TILE_TRY(operands);
  auto instance = entry->value->instanceFor(*operands, nullptr, {});
  TILE_TRY(instance);
  const manifest::Signature &signature = (*instance)->signature;
  if (index >= signature.arguments.size())
    return core::wrongArgument("`", signature.name, "` has no argument ", index);
  return use(signature, *operands);
}

TileError *tile_entry_infer(TileEntry *entry, const TileValue *arguments, size_t count,
                            size_t index, TileType *type, int64_t *shape) {
  auto infer = [&](const manifest::Signature &signature, core::Operands operands) -> Status {
    if (shape) {
      auto extents = core::inferShape(signature, operands, index);
      TILE_TRY(extents);
      std::ranges::copy(*extents, shape);
    }
    *type = manifest::toDlpack(signature.arguments[index].type);
    return {};
  };
  return guard("tile_entry_infer", {entry, type},
               [&] { return withSignature(entry, arguments, count, index, infer); });
}

TileError *tile_entry_infer_rank(TileEntry *entry, const TileValue *arguments, size_t count,
                                 size_t index, int32_t *rank) {
  auto infer = [&](const manifest::Signature &signature, core::Operands) -> Status {
    *rank = int32_t(signature.arguments[index].shape.size());
    return {};
  };
  return guard("tile_entry_infer_rank", {entry, rank},
               [&] { return withSignature(entry, arguments, count, index, infer); });
}

TileError *tile_entry_emit(TileEntry *entry, const char *stage, const TileValue *examples,
                           size_t count, TileText **text) {
  return guard("tile_entry_emit", {entry, stage, text}, [&]() -> Status {
    auto operands = operandsOf(entry, examples, count, /*allowUntyped=*/true);
    TILE_TRY(operands);
    return deliver(entry->value->emit(stage, *operands), text);
  });
}

TileError *tile_entry_prepare(TileEntry *entry, TileDevice *device, const TileValue *arguments,
                              size_t count, TilePlan **plan) {
  return guard("tile_entry_prepare", {entry, device, plan}, [&]() -> Status {
    auto operands = operandsOf(entry, arguments, count);
    TILE_TRY(operands);
    auto instance = entry->value->instanceFor(*operands, device->value, {});
    TILE_TRY(instance);
    return deliver((*instance)->prepareForAnySize(device->value, *operands), plan);
  });
}

TileError *tile_entry_call(TileEntry *entry, TileDevice *device, CUstream_st *stream,
                           const TileValue *arguments, size_t count) {
  return guard("tile_entry_call", {entry}, [&]() -> Status {
    auto operands = operandsOf(entry, arguments, count);
    TILE_TRY(operands);
    auto target = device ? device->value : cuda::deviceOf(stream);
    TILE_TRY(target);
    auto instance = entry->value->instanceFor(*operands, *target, stream);
    TILE_TRY(instance);
    return (*instance)->call(*target, *operands, stream);
  });
}

TileError *tile_entry_tune(TileEntry *entry, TileDevice *device, const TileValue *arguments,
                           size_t count, TileTuning **tuning) {
  return guard("tile_entry_tune", {entry, device, tuning}, [&]() -> Status {
    auto operands = operandsOf(entry, arguments, count);
    TILE_TRY(operands);
    return deliver(entry->value->tune(*operands, device->value), tuning);
  });
}

TileError *tile_entry_bench(TileEntry *entry, TileDevice *device, const TileValue *arguments,
                            size_t count, TileText **text) {
  return guard("tile_entry_bench", {entry, device, text}, [&]() -> Status {
    auto operands = operandsOf(entry, arguments, count);
    TILE_TRY(operands);
    return deliver(api::bench(*entry->value, device->value, *operands), text);
  });
}

const TileTrial *tile_tuning_trial(const TileTuning *tuning, size_t index) {
  return tuning && index < tuning->trials.size() ? &tuning->trials[index] : nullptr;
}

size_t tile_plan_workspace_bytes(const TilePlan *plan) {
  return plan ? plan->launcher.plan.workspaceBytes() : 0;
}

TileError *tile_plan_check_device(const TilePlan *plan, const TileDevice *device) {
  return guard("tile_plan_check_device", {plan, device}, [&]() -> Status {
    const std::string &given = device->value->name, &own = plan->launcher.plan.device->name;
    if (given != own)
      return core::wrongArgument("the stream belongs to ", given, ", but the plan to ", own);
    return {};
  });
}

TileError *tile_plan_launch(TilePlan *plan, CUstream_st *stream, void *workspace,
                            const TileValue *arguments, size_t count) {
  return guard("tile_plan_launch", {plan}, [&] {
    return plan->launcher.launch(arguments, count, reinterpret_cast<driver::Address>(workspace),
                                 stream);
  });
}
