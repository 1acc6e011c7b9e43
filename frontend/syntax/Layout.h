//===- Layout.h - Turns indentation into tokens ---------------------------===//
#pragma once

#include "frontend/syntax/Diagnostic.h"

#include "antlr4-runtime.h"

namespace tilec::frontend {

using Tokens = std::vector<std::unique_ptr<antlr4::Token>>;

/// All of `lexer`'s tokens, with a NEWLINE at the end of each logical line, and an INDENT and a
/// DEDENT around each block. Reports unclosed strings and unbalanced brackets. Counts the tokens in
/// `seen`.
Tokens layOut(antlr4::Lexer &lexer, const Source &source, size_t &seen);

Place placeOf(const antlr4::Token &token, const Source &source);

} // namespace tilec::frontend
