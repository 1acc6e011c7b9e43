//===- FuncCode.h - Runs a `func` by its plan -----------------------------===//
#pragma once

#include "runtime/core/BoundPlan.h"

namespace tilec::core {

/// A call makes every check, and builds the kernels on its route, before its first launch.
std::shared_ptr<Code> makeFuncCode(Device &device, PlannedFunc func);

} // namespace tilec::core
