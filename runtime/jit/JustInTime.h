//===- JustInTime.h - Code that is compiled for the facts it sees ---------===//
#pragma once

#include "runtime/jit/Source.h"

namespace tilec::jit {

/// Plans a `func` for the device, but compiles no kernel until a call needs it.
Expected<std::shared_ptr<core::Code>> codeFor(core::Device &device, std::shared_ptr<Source> source,
                                              Lowered lowered);

} // namespace tilec::jit
