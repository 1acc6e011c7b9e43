//===- CompiledModule.h - A .ptx that tilec wrote -------------------------===//
#pragma once

#include "manifest/Manifest.h"
#include "runtime/core/Module.h"

namespace tilec::core {

/// Builds an entry again from a module's embedded source.
using Rebuilder = Expected<std::shared_ptr<Code>> (*)(const manifest::Manifest &,
                                                      const manifest::Entry &, const Options &,
                                                      Device &);

/// Apart from the target, `options` may only repeat what the module was compiled with.
Expected<std::shared_ptr<Module>> openCompiled(std::string_view text, const std::string &fileName,
                                               const Options &options, Rebuilder rebuild);

} // namespace tilec::core
