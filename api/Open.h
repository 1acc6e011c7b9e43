//===- Open.h - What the two libraries differ in --------------------------===//
//
// libtile defines these in compiler/, and libtile_runtime in standalone/.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "runtime/core/Module.h"

namespace tilec::api {

/// `text` is source, or a module that `tilec` wrote.
Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options);

/// `auto`, `cuda`, `cuda:N`, `sim`, `sim:ARCH` or `interp`.
Expected<std::shared_ptr<core::Device>> openDevice(std::string_view name);

/// As `tile_entry_bench`.
Expected<std::string> bench(core::Entry &entry, const std::shared_ptr<core::Device> &device,
                            core::Operands operands);

/// As `tile_inspect`.
Expected<std::string> inspect(std::vector<manifest::SourceFile> files,
                              const core::Options &options);

} // namespace tilec::api
