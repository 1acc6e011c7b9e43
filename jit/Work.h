//===- Work.h - The arithmetic of one call of an entry --------------------===//
#pragma once

#include "jit/Source.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// Of a func, it counts the kernels that this call would launch. No tensor is read.
Expected<report::Work> workOf(Source &source, const tile::EntryModule &entry,
                              core::Operands operands, const sm::Target &target);

} // namespace tilec::jit
