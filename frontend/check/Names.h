//===- Names.h - What a name or an attribute means ------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// The item that `name` means here, if any.
const Item *findItem(const Context &context, const std::string &name);
Value lookUp(Context &context, const std::string &name);
/// Whether a type that uses `name` binds it: nothing but a built-in function has that name.
bool isUnbound(const Context &context, const std::string &name);
/// The helper or the built-in that `x.name(...)` calls, if there is one.
std::optional<Value> findMethod(const Context &context, const std::string &name);
/// Explains `tl.load` and its like, if `expr` is such.
void rejectModule(Context &context, const Expr &expr);
Value attributeOf(Context &context, const Value &base, const std::string &name);

} // namespace tilec::frontend
