//===- AheadOfTime.h - A module's text, or that of an earlier stage -------===//
#pragma once

#include "runtime/jit/Source.h"

namespace tilec::jit {

/// `stage` is `explain`, or one from `tile` to `ptx`.
Expected<std::string> emit(Source &source, std::span<const Request> entries,
                           std::string_view stage);

} // namespace tilec::jit
