//===- Tma.h - Moving boxes by TMA ----------------------------------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

struct Destination {
  Int buffer, signal;
};

/// Has this thread start every box of `copy`. `acquire` waits for a buffer, once the first boxes'
/// places are known, and its signal then expects all the bytes.
void loadBoxes(Thread &thread, sm::CopyOp copy, llvm::function_ref<Destination()> acquire);

void lowerSend(Thread &thread, sm::SendOp send);

} // namespace tilec::codegen
