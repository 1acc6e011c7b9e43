//===- Outline.h - What a file declares -----------------------------------===//
#pragma once

#include "frontend/Frontend.h"
#include "frontend/syntax/Ast.h"

namespace tilec::frontend {

/// Lists the entries, and checks all that needs no parameter's value. Throws a `Diagnostic`.
std::vector<EntryOutline> outline(const File &file);

/// The names that `expr` reads, in order, other than those that it calls.
std::vector<std::string> namesIn(const Expr &expr);

EntryOutline outlineOf(const Item &item, const File &file);

} // namespace tilec::frontend
