//===- Explain.h - What `tilec explain` says of one entry -----------------===//
#pragma once

#include "jit/Source.h"

#include <span>

namespace tilec::jit {

/// Of a `kernel` entry, if its arguments have `facts`.
Expected<report::Entry> explain(Source &source, const tile::EntryModule &kernel,
                                const manifest::Facts &facts, const sm::Target &target,
                                bool withPtx);

/// Of all the kernels that `func`'s steps launch.
Expected<report::Entry> explain(Source &source, const tile::EntryModule &func,
                                const fusion::Planned &planned,
                                std::span<const manifest::Facts> facts, const sm::Target &target,
                                bool withPtx);

} // namespace tilec::jit
