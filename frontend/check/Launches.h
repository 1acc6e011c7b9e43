//===- Launches.h - A func launches a kernel ------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Runs in the kernel's frame, once `values` have been matched to its arguments. The kernel is
/// checked in a context of its own.
void launchKernel(Context &context, EntryOutline outline, manifest::Definitions definitions,
                  llvm::ArrayRef<Value> values);

} // namespace tilec::frontend
