//===- CompiledModule.h - A .ptx that tilec wrote -------------------------===//
#pragma once

#include "runtime/core/Module.h"
#include "runtime/manifest/Manifest.h"

namespace tilec::core {

/// Builds an entry for the interpreter from a module's embedded source.
using InterpreterBuilder = Expected<std::shared_ptr<Executable>> (*)(const manifest::Manifest &,
                                                                     const manifest::Entry &);

/// Nothing can be compiled again, so `options` may only repeat what the module was compiled with.
Expected<std::shared_ptr<Module>> openCompiled(std::string_view text, const std::string &fileName,
                                               const Options &options, InterpreterBuilder builder);

} // namespace tilec::core
