//===- AheadOfTime.h - A module's text, or that of an earlier stage -------===//
#pragma once

#include "runtime/core/Call.h"
#include "runtime/jit/Source.h"

namespace tilec::jit {

/// `stage` is `explain`, or one from `ast` to `ptx`. The `examples` shape the fast variant.
Expected<std::string> emit(Source &source, std::span<const Request> entries,
                           std::string_view stage, core::Operands examples = {});

} // namespace tilec::jit
