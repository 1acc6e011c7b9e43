//===- Interpreted.h - The interpreter as something to launch -------------===//
#pragma once

#include "runtime/jit/Source.h"

namespace tilec::jit {

std::shared_ptr<core::Executable> interpret(Lowered lowered);

} // namespace tilec::jit
