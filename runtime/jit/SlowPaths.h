//===- SlowPaths.h - The warnings of `tilec explain` ----------------------===//
#pragma once

#include "runtime/jit/Source.h"

#include <span>

namespace tilec::jit {

/// The slow paths of a `kernel` entry, if its arguments have `facts`.
Expected<std::string> slowPathsOf(Source &source, const frontend::Instance &kernel,
                                  const manifest::Facts &facts, const sm::Target &target);

/// The slow paths of all the kernels that `func`'s steps launch, each with the kernels that take
/// it.
Expected<std::string> slowPathsOf(Source &source, const frontend::Instance &func,
                                  const fusion::Planned &planned,
                                  std::span<const manifest::Facts> facts, const sm::Target &target);

} // namespace tilec::jit
