//===- AheadOfTime.h - A module's text, or that of an earlier stage -------===//
#pragma once

#include "jit/Source.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// `stage` is one from `ast` to `ptx`, or a report: `explain`; `explain-json`; `explain-ptx`, which
/// is that with each kernel's PTX; or `work`. The `examples` shape the fast variant, and for `work`
/// are all the arguments of a call.
Expected<std::string> emit(Source &source, std::span<const Request> entries, std::string_view stage,
                           core::Operands examples = {});

} // namespace tilec::jit
