//===- Parse.h - From text to a tree --------------------------------------===//
#pragma once

#include "frontend/syntax/Ast.h"

namespace tilec::frontend {

/// No expression, and no block, nests deeper than this, so recursion over the tree is safe.
constexpr int maxNesting = 200;

/// Takes `text` as an editor saved it: with or without a byte-order mark, with any line ends.
std::shared_ptr<const Source> makeSource(std::string_view text, std::string_view name);

/// Throws a `Diagnostic` that points into `source`.
File parse(const std::shared_ptr<const Source> &source);

} // namespace tilec::frontend
