//===- Modules.cpp - Modules, entries and plans of tile.h -----------------===//
#include "runtime/api/Handles.h"
#include "runtime/api/Values.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/jit/Open.h"
#include "runtime/manifest/Dlpack.h"
#include "runtime/support/File.h"

#include <algorithm>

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

namespace {

/// Names an argument of `declared` by its position.
auto namesOf(const auto &declared) {
  return [&declared](std::size_t i) {
    return i < declared.size() ? declared[i].name : core::concat(i);
  };
}

/// Calls `use` with the instance that the arguments select, and with the arguments.
template <typename Use>
Status withInstance(TileEntry *entry, const TileValue *arguments, size_t count, bool allowUntyped,
                    Use use) {
  auto operands =
      api::readOperands(arguments, count, namesOf(entry->value->arguments), allowUntyped);
  TILE_TRY(operands);
  auto instance = entry->value->instanceFor(*operands);
  TILE_TRY(instance);
  return use(**instance, *operands);
}

Status open(std::string text, const char *name, const TileOptions *given, TileModule **module) {
  Expected<core::Options> options = api::readOptions(given);
  TILE_TRY(options);
  return deliver(jit::openModule(std::move(text), name, *options), module);
}

} // namespace

TileError *tileModuleOpen(const char *path, const TileOptions *options, TileModule **module) {
  return guard("tileModuleOpen", {path, module}, [&]() -> Status {
    Expected<std::string> text = readFile(path, jit::maxModuleSize);
    TILE_TRY(text);
    return open(std::move(*text), path, options, module);
  });
}

TileError *tileModuleFromSource(const char *text, size_t bytes, const char *name,
                                const TileOptions *options, TileModule **module) {
  text = bytes ? text : "";
  return guard("tileModuleFromSource", {text, name, module},
               [&] { return open({text, bytes}, name, options, module); });
}

const char *tileModuleEntryName(const TileModule *module, size_t index) {
  bool exists = module && index < module->value->entryNames.size();
  return exists ? module->value->entryNames[index].c_str() : nullptr;
}

TileError *tileModuleEmit(TileModule *module, const char *entry, const char *stage,
                          TileText **text) {
  return guard("tileModuleEmit", {module, stage, text}, [&]() -> Status {
    if (!entry)
      return deliver(module->value->emit(std::nullopt, stage), text);
    Expected<size_t> index = module->value->find(entry);
    TILE_TRY(index);
    return deliver(module->value->emit(*index, stage), text);
  });
}

TileError *tileModuleEntry(TileModule *module, const char *name, const TileSetting *definitions,
                           size_t numDefinitions, TileEntry **entry) {
  return guard("tileModuleEntry", {module, entry}, [&]() -> Status {
    Expected<size_t> index = module->value->find(name);
    TILE_TRY(index);
    Expected<manifest::Definitions> settings = api::readSettings(definitions, numDefinitions);
    TILE_TRY(settings);
    return deliver(module->value->entry(*index, *settings), entry);
  });
}

const TileArgumentInfo *tileEntryArgument(const TileEntry *entry, size_t index) {
  return entry && index < entry->infos.size() ? &entry->infos[index] : nullptr;
}

TileError *tileEntryInfer(TileEntry *entry, const TileValue *arguments, size_t count, size_t index,
                          TileType *type, int64_t *shape) {
  auto infer = [&](core::Instance &instance, core::Operands operands) -> Status {
    const manifest::Signature &signature = instance.signature;
    if (index >= signature.arguments.size())
      return core::wrongArgument("`", signature.name, "` has no argument ", index);
    if (shape) {
      auto extents = core::inferShape(signature, operands, index);
      TILE_TRY(extents);
      std::ranges::copy(*extents, shape);
    }
    *type = manifest::toDlpack(signature.arguments[index].type);
    return {};
  };
  return guard("tileEntryInfer", {entry, type},
               [&] { return withInstance(entry, arguments, count, /*allowUntyped=*/true, infer); });
}

TileError *tileEntryPrepare(TileEntry *entry, TileDevice *device, const TileValue *arguments,
                            size_t count, TilePlan **plan) {
  auto prepare = [&](core::Instance &instance, core::Operands operands) {
    return deliver(instance.prepare(device->value, operands), plan);
  };
  return guard("tileEntryPrepare", {entry, device, plan}, [&] {
    return withInstance(entry, arguments, count, /*allowUntyped=*/false, prepare);
  });
}

TileError *tileEntryCall(TileEntry *entry, TileDevice *device, CUstream_st *stream,
                         const TileValue *arguments, size_t count) {
  auto call = [&](core::Instance &instance, core::Operands operands) -> Status {
    auto target = device ? device->value : cuda::deviceOf(stream);
    TILE_TRY(target);
    return instance.call(*target, operands, stream);
  };
  return guard("tileEntryCall", {entry},
               [&] { return withInstance(entry, arguments, count, /*allowUntyped=*/false, call); });
}

size_t tilePlanWorkspaceBytes(const TilePlan *plan) {
  return plan ? plan->value.prepared.workspaceBytes : 0;
}

TileError *tilePlanCheckDevice(const TilePlan *plan, const TileDevice *device) {
  return guard("tilePlanCheckDevice", {plan, device}, [&]() -> Status {
    const std::string &given = device->value->name, &own = plan->value.device->name;
    if (given != own)
      return core::wrongArgument("the stream belongs to ", given, ", but the plan to ", own);
    return {};
  });
}

TileError *tilePlanLaunch(TilePlan *plan, CUstream_st *stream, void *workspace,
                          const TileValue *arguments, size_t count) {
  return guard("tilePlanLaunch", {plan}, [&]() -> Status {
    auto operands =
        api::readOperands(arguments, count, namesOf(plan->value.instance->signature.arguments));
    TILE_TRY(operands);
    return plan->value.launch(*operands, reinterpret_cast<driver::Address>(workspace), stream);
  });
}
