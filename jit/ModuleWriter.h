//===- ModuleWriter.h - Compiles entries into a module --------------------===//
#pragma once

#include "jit/Source.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// The text of a module that holds `entries` for each of `targets`. The `examples` shape the fast
/// variants, and are what a func is planned for.
Expected<std::string> writeModule(Source &source, std::span<const Request> entries,
                                  std::span<const sm::Target *const> targets,
                                  core::Operands examples);

} // namespace tilec::jit
