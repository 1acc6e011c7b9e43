//===- Interpreted.h - The interpreter as something to launch -------------===//
#pragma once

#include "jit/Source.h"

namespace tilec::jit {

/// A `func` runs as it is written, on whole tensors.
std::shared_ptr<core::Code> interpret(core::Device &device, Lowered lowered);

} // namespace tilec::jit
