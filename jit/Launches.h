//===- Launches.h - What a call of a func would launch --------------------===//
#pragma once

#include "fusion/Fusion.h"
#include "runtime/core/Call.h"

namespace tilec::jit {

/// Visits the launches of the candidates that `call` takes, in order, and needs no device.
Status
forEachLaunch(const manifest::Signature &func, const fusion::Planned &planned,
              const core::Call &call,
              llvm::function_ref<Status(const manifest::Launch &, const core::Call &)> visit);

} // namespace tilec::jit
