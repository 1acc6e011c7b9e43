//===- Interrupt.h - Lets the caller stop long work -----------------------===//
//
// Work that touches the caller's memory, as the simulator's does, polls
// `isInterrupted`. Work that cannot poll, as LLVM's, goes on another thread,
// which the caller can abandon (Workers.h).
//
//===----------------------------------------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <cstdint>

namespace tilec {

struct InterruptCheck {
  std::int32_t (*function)(void *context) = nullptr;
  void *context = nullptr;
  bool raised = false;
};

constinit inline thread_local InterruptCheck interruptCheck;

/// Once true, it stays so until the thread is given another check.
inline bool isInterrupted() {
  InterruptCheck &check = interruptCheck;
  if (check.function && !check.raised)
    check.raised = check.function(check.context) != 0;
  return check.raised;
}

inline Status checkInterrupt() {
  return isInterrupted() ? Error{ErrorCode::Device, "the call was interrupted"} : Status();
}

} // namespace tilec
