//===- Branches.h - `if`, conditional expressions, short circuits ---------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

using Action = llvm::function_ref<void()>;

Value choose(Context &context, const Value &condition, Thunk ifTrue, Thunk ifFalse);
void executeIf(Context &context, const Statement &statement);
/// Runs `rest`, which may assign to `names`, where control has not left.
void unlessSkipped(Context &context, const Names &names, Action rest);

} // namespace tilec::frontend
