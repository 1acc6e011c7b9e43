//===- Explain.h - What `tilec explain` says of one entry -----------------===//
#pragma once

#include "jit/Source.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// Of every kernel that `entry` may launch, with the facts that `examples` make likely.
Expected<report::Entry> explain(Source &source, const tile::EntryModule &entry,
                                core::Operands examples, const sm::Target &target, bool withPtx);

/// Of just the kernels that one call launches, with its facts. No data is read.
Expected<report::Entry> explainCall(Source &source, const tile::EntryModule &entry,
                                    core::Operands operands, const sm::Target &target,
                                    bool withPtx);

} // namespace tilec::jit
