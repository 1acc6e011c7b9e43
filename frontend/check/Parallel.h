//===- Parallel.h - `for i in parallel(n)` --------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void executeParallel(Context &context, const Statement &statement);

} // namespace tilec::frontend
