//===- Loops.h - `for` and `while` ----------------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void executeFor(Context &context, const Statement &statement);
void executeWhile(Context &context, const Statement &statement);

} // namespace tilec::frontend
