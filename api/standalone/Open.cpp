//===- Open.cpp - Modules and devices, with no compiler behind them -------===//
#include "api/Open.h"

#include "runtime/core/CompiledModule.h"
#include "runtime/core/Message.h"
#include "runtime/core/Targets.h"
#include "runtime/cuda/CudaDevice.h"

namespace tilec::api {

static Expected<std::shared_ptr<core::Code>> refuse(const manifest::Manifest &,
                                                    const manifest::Entry &entry,
                                                    const core::Options &options,
                                                    core::Device &device) {
  Expected<const sm::Target *> target =
      core::targetFor(device.driver()->properties(), options.arch);
  TILE_TRY(target);
  return Error{ErrorCode::Program,
               core::concat("the module has no code of `", entry.signature.name, "` for ",
                            device.description, "; compile it with `--arch ", (*target)->name,
                            "` too, or link libtile, which has the compiler")};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the other definition keeps the text.
Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options) {
  if (!manifest::isModule(text))
    return Error{ErrorCode::Program,
                 core::concat("`", fileName,
                              "` is not a module that `tilec` wrote, and libtile_runtime has no "
                              "compiler; compile it first, or link libtile")};
  return core::openCompiled(text, fileName, options, refuse);
}

Expected<std::shared_ptr<core::Device>> openDevice(std::string_view name) {
  if (std::optional<int> ordinal = name == "auto" ? 0 : cuda::ordinalIn(name))
    return cuda::openDevice(*ordinal);
  return core::wrongArgument("libtile_runtime has no device `", name,
                             "`; it has `auto`, `cuda` and `cuda:N`, and libtile has the others");
}

Expected<std::string> bench(core::Entry &, const std::shared_ptr<core::Device> &, core::Operands) {
  return core::wrongArgument("libtile_runtime cannot benchmark; link libtile");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the other definition keeps the files.
Expected<std::string> inspect(std::vector<manifest::SourceFile>, const core::Options &) {
  return core::wrongArgument("libtile_runtime has no compiler; link libtile");
}

} // namespace tilec::api
