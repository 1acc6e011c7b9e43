//===- Open.h - Modules and devices, with the compiler behind them --------===//
#pragma once

#include "runtime/core/Module.h"

namespace tilec::jit {

/// `text` is source, or a module that `tilec` wrote.
Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options);

/// `auto`, `cuda`, `cuda:N`, `sim`, `sim:ARCH` or `interp`.
Expected<std::shared_ptr<core::Device>> openDevice(std::string_view name);

} // namespace tilec::jit
