//===- Module.cpp - An open file, its warnings, and where it runs ---------===//
#include "Module.h"

#include "Values.h"

#include <functional>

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

void Module::open(const nb::dict &given, const auto &create) {
  TileDevice *device = nullptr;
  check(tile_device_open(hostName.c_str(), &device));
  host.device.reset(device);

  std::vector<TileSetting> defined = readSettings(nb::cast<nb::dict>(given["define"]));
  std::vector<TileSetting> hinted = readSettings(nb::cast<nb::dict>(given["hints"]));
  std::vector<const char *> paths, wrt;
  for (nb::handle folder : nb::object(given["include"]))
    paths.push_back(readPath(folder));
  for (nb::handle name : nb::object(given["wrt"]))
    wrt.push_back(readName(name));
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
                      .arch = given["arch"].is_none() ? nullptr : readName(given["arch"]),
                      .precise = nb::cast<bool>(given["precise"]),
                      .debug = nb::cast<bool>(given["debug"]),
                      .warn = warn,
                      .warnContext = this,
                      .grad = nb::cast<int>(given["grad"]),
                      .deterministic = nb::cast<bool>(given["deterministic"]),
                      .wrt = wrt.data(),
                      .numWrt = wrt.size()};
  run([&] {
    TileModule *opened = nullptr;
    TileError *error = create(&options, &opened);
    handle.reset(opened);
    return error;
  });
}

Module::Module(const nb::object &origin)
    : origin(origin), hostName(readName(origin.attr("options")["host"])) {
  auto name = nb::cast<nb::bytes>(origin.attr("name"));
  auto text = nb::cast<nb::bytes>(origin.attr("text"));
  open(nb::cast<nb::dict>(origin.attr("options")),
       std::bind_front(tile_module_from_source, text.c_str(), text.size(), readPath(name)));
}

Module::Module(const Module &base, const nb::dict &options, nb::object reword)
    : origin(base.origin), reword(std::move(reword)), hostName(base.hostName) {
  open(options, std::bind_front(tile_module_derive, base.get()));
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

nb::bytes Module::imports() const {
  TileText *made = nullptr;
  Owned<TileError> isCompiled{tile_module_emit(get(), nullptr, "imports", &made)};
  Owned<TileText> text{made};
  return nb::bytes(isCompiled ? "" : tile_text_data(made));
}

nb::object Module::locate(std::string_view message) const {
  nb::object located = callPython(origin.attr("locate"), textOf(message));
  return reword.is_valid() ? callPython(reword, located) : located;
}

void Module::raise(const Owned<TileError> &error) const {
  if (error)
    fail(tile_error_code(error.get()), nb::str(locate(tile_error_message(error.get()))).c_str());
}

void Module::issueWarnings() {
  std::vector<std::string> taken;
  {
    std::lock_guard lock(mutex);
    taken.swap(warnings);
  }
  for (const std::string &warning : taken)
    callPython(nb::module_::import_("tile._errors").attr("warn"), locate(warning));
}

} // namespace tilepy
