//===- Assignments.h - Assignments to names and to tensors ----------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

void assign(Context &context, const Expr &target, const Value &value);
/// These two find a helper's `p -= x` that was meant as `p[...] -= x`: nothing uses its value.
void noteRead(Context &context, const std::string &name);
void checkUpdatesAreRead(Context &context);
void executeUpdate(Context &context, const Statement &statement);

} // namespace tilec::frontend
