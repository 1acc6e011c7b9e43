//===- Open.h - Modules and devices: what the two libraries differ in -----===//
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

} // namespace tilec::api
