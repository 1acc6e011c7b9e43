//===- Statements.h - Blocks, asserts and returns -------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void execute(Context &context, llvm::ArrayRef<Statement> block);
/// Checks `truth` as early as can be: now, at launch, or on the device.
void require(Context &context, const Value &truth, const std::string &message, bool atTop = false);

} // namespace tilec::frontend
