//===- Module.cpp - An open file, its warnings, and where it runs ---------===//
#include "Module.h"

#include "Values.h"

#include <cstring>

namespace tilepy {
namespace {

const char *readPath(nb::handle path) {
  auto bytes = nb::cast<nb::bytes>(path);
  if (std::strlen(bytes.c_str()) != bytes.size())
    fail(TILE_ERROR_ARGUMENT, "a path cannot hold a null character");
  return bytes.c_str();
}

} // namespace

Module::Module(const nb::bytes &name, nb::handle source, const nb::dict &definitions,
               const nb::dict &hints, const nb::list &folders, nb::handle arch, bool precise,
               bool debug, const nb::str &hostName) {
  TileDevice *device = nullptr;
  check(tile_device_open(readName(hostName), &device));
  host.device.reset(device);

  std::vector<TileSetting> defined = readSettings(definitions), hinted = readSettings(hints);
  std::vector<const char *> paths;
  paths.reserve(folders.size());
  for (nb::handle folder : folders)
    paths.push_back(readPath(folder));
  auto warn = [](void *context, const char *message) {
    auto *self = static_cast<Module *>(context);
    std::lock_guard lock(self->mutex);
    self->warnings.emplace_back(message);
  };
  TileOptions options{.size = sizeof(TileOptions),
                      .definitions = defined.data(),
                      .numDefinitions = defined.size(),
                      .hints = hinted.data(),
                      .numHints = hinted.size(),
                      .includeFolders = paths.data(),
                      .numIncludeFolders = paths.size(),
                      .arch = arch.is_none() ? nullptr : readName(arch),
                      .precise = precise,
                      .debug = debug,
                      .warn = warn,
                      .warnContext = this};
  const char *path = readPath(name);
  std::optional<std::string> text;
  if (nb::bytes bytes; nb::try_cast(source, bytes))
    text.emplace(bytes.c_str(), bytes.size());
  run([&] {
    TileModule *opened = nullptr;
    TileError *error =
        text ? tile_module_from_source(text->data(), text->size(), path, &options, &opened)
             : tile_module_open(path, &options, &opened);
    handle.reset(opened);
    return error;
  });
}

Target &Module::targetFor(Place place) {
  if (!place.isGpu())
    return host;
  Target &gpu = gpus[place.index];
  if (!gpu.device) {
    TileDevice *device = nullptr;
    check(tile_device_open(("cuda:" + std::to_string(place.index)).c_str(), &device));
    gpu.device.reset(device);
  }
  return gpu;
}

nb::list Module::entryNames() const {
  nb::list names;
  while (const char *name = tile_module_entry_name(get(), names.size()))
    names.append(name);
  return names;
}

void Module::issueWarnings() {
  std::vector<std::string> taken;
  {
    std::lock_guard lock(mutex);
    taken.swap(warnings);
  }
  for (const std::string &warning : taken)
    callPython(nb::module_::import_("tile._errors").attr("warn"), textOf(warning));
}

} // namespace tilepy
