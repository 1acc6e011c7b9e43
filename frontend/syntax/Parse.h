//===- Parse.h - From text to a tree --------------------------------------===//
#pragma once

#include "frontend/syntax/Ast.h"

namespace tilec::frontend {

/// No expression, and no block, nests deeper than this, so recursion over the tree is safe.
constexpr int maxNesting = 200;
/// Brackets and blocks, which cost the parser several levels each, may nest this deep.
constexpr size_t maxBrackets = 40, maxBlocks = 40;
/// Parsing costs time and memory by the token.
constexpr size_t maxTokens = 100'000;

/// Reports that `maxNesting` is passed.
[[noreturn]] void failNesting(Place place);

/// Takes `text` as an editor saved it: with or without a byte-order mark, with any line ends.
std::shared_ptr<const Source> makeSource(std::string_view text, std::string_view name);

/// Throws a `Diagnostic`, or `Diagnostics`, which point into `source`. `tokensSeen` is a running
/// count, for `maxTokens`.
std::vector<Item> parse(const Source &source, size_t &tokensSeen);

/// The same for `text`, which is whole lines of `source`, from `firstLine` on.
std::vector<Item> parsePart(const Source &source, std::string_view text, int firstLine,
                            size_t &tokensSeen);

} // namespace tilec::frontend
