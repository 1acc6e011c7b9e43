//===- EntryCalls.h - A func calls a func, or launches a kernel -----------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Evaluates an entry's argument. A tensor, or a part of one, gives a `Selection`.
Value evaluatePassed(Context &context, const Expr &actual);
Value callEntry(Context &context, const Item &callee, llvm::ArrayRef<Expr> settings,
                llvm::ArrayRef<std::optional<Value>> given);

} // namespace tilec::frontend
