//===- Derivations.h - The body of an entry that `--grad` adds ------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Runs the body of an entry, which the compiler may have derived.
void executeBody(Context &context, const Item &entry);

} // namespace tilec::frontend
