//===- DeclaredShapes.h - The extents in a declared type ------------------===//
//
// Where `...` stands for two axes, `T[..., N]` is `T[...[0], ...[1], N]`: each of
// those axes is a dimension, with a name that no program can use.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Says how many axes `...` stands for in this frame.
void setLeadingAxes(Context &context, int64_t count);
/// Does so for an entry that has `...`: one axis, unless `definitions` says otherwise. Gives
/// `outline` with the dimensions that those axes add.
EntryOutline withLeadingAxes(Context &context, EntryOutline outline,
                             const manifest::Definitions &definitions);
/// One expression for each axis of `type`.
std::vector<Expr> extentsOf(const Context &context, const TypeExpr &type);
/// These two give the remedy for a name that stands both as a type and as an axis.
Value evaluateExtent(Context &context, const Expr &extent);
DType evaluateElementType(Context &context, const TypeExpr &type);

/// Finds the one name in `extent` that `isOpen`, and the value for which `extent` is `size`, if it
/// is linear in that name. It rounds down, so the caller must still compare the two.
std::optional<std::pair<std::string, Value>>
solveExtent(Context &context, const Expr &extent, const Value &size,
            llvm::function_ref<bool(const std::string &)> isOpen);

} // namespace tilec::frontend
