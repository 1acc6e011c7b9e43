//===- AheadOfTime.h - A module's text, or that of an earlier stage -------===//
#pragma once

#include "jit/Source.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// The stages whose examples are all the arguments of one call, at addresses that lie apart.
inline bool isOfOneCall(std::string_view stage) {
  return stage.starts_with("work") || stage.starts_with("call-");
}

/// `stage` is one from `ast` to `ptx`, or a report: `explain`; `explain-json`; `explain-ptx`, which
/// is that with each kernel's PTX; any of those three after `call-`; or `work:TARGET`, whose target
/// yields to the options' first. The `examples` shape the fast variant, and are what a func is
/// planned for.
Expected<std::string> emit(Source &source, std::span<const Request> entries, std::string_view stage,
                           core::Operands examples = {});

} // namespace tilec::jit
