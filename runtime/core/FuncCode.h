//===- FuncCode.h - Runs a `func` by its plan -----------------------------===//
#pragma once

#include "runtime/core/BoundPlan.h"

namespace tilec::core {

/// Gives the plan for a call, which lives as long as this does. Any thread may call it.
using PlanChooser = std::function<Expected<const PlannedFunc *>(const Call &)>;

/// A call makes every check, and builds the kernels on its route, before its first launch. One that
/// repeats a recent call does not ask for a plan.
std::shared_ptr<Code> makeFuncCode(Device &device, PlanChooser planFor);
/// The same, with one plan for every call.
std::shared_ptr<Code> makeFuncCode(Device &device, PlannedFunc func);

} // namespace tilec::core
