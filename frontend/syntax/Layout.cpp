//===- Layout.cpp - Turns indentation into tokens -------------------------===//
#include "frontend/syntax/Layout.h"

#include "frontend/syntax/Parse.h"
#include "frontend/syntax/TileParser.h"

#include "llvm/ADT/StringExtras.h"

using antlr4::Token;

namespace tilec::frontend {
namespace {

class Layout {
public:
  Layout(const Source &source, size_t &seen) : source(source), seen(seen) {
    llvm::StringRef(source.text).split(lines, '\n');
  }

  Tokens run(antlr4::Lexer &lexer) {
    for (;;) {
      std::unique_ptr<Token> token = lexer.nextToken();
      if (token->getType() == Token::EOF)
        return finish(std::move(token));
      if (token->getType() == TileParser::LINE_BREAK) {
        if (brackets.empty())
          endLine(*token);
        continue;
      }
      if (++seen > maxTokens)
        fail(Mistake::Limit, placeOf(*token, source),
             "this passes the limit on source size, which is " + std::to_string(maxTokens) +
                 " words, numbers and signs, imports included");
      if (!inLine)
        startLine(*token);
      inspect(*token);
      tokens.push_back(std::move(token));
    }
  }

private:
  /// Adds a token of `type` that stands where `at` does.
  void add(size_t type, Token &at) {
    auto token = std::make_unique<antlr4::CommonToken>(&at);
    token->setType(type);
    tokens.push_back(std::move(token));
  }

  void checkNesting(size_t open, size_t most, const std::string &what, Token &at) {
    if (open >= most)
      fail(Mistake::Limit, placeOf(at, source),
           "this passes the limit on nesting, which is " + std::to_string(most) + " " + what +
               " deep");
  }

  /// A block's indentation must extend its parent's, so no width of a tab is ever assumed.
  void startLine(Token &first) {
    inLine = true;
    llvm::StringRef margin =
        lines[first.getLine() - 1].take_while([](char c) { return c == ' ' || c == '\t'; });
    if (margin != margins.back() && margin.starts_with(margins.back())) {
      checkNesting(margins.size() - 1, maxBlocks, "blocks", first);
      margins.push_back(margin);
      return add(TileParser::INDENT, first);
    }
    if (!llvm::is_contained(margins, margin))
      fail(Mistake::Indentation, placeOf(first, source),
           margin.contains('\t') != margins.back().contains('\t')
               ? "this line's tabs and spaces match no enclosing block"
               : "this line's indentation matches no enclosing block");
    for (; margins.back() != margin; margins.pop_back())
      add(TileParser::DEDENT, first);
  }

  void endLine(Token &at) {
    if (std::exchange(inLine, false))
      add(TileParser::NEWLINE, at);
  }

  void inspect(Token &token) {
    std::string text = token.getText();
    Place place = placeOf(token, source);
    if (text == "\"" || text == "'")
      fail(Mistake::Syntax, place, "this string is never closed");
    if (text == "\\")
      fail(Mistake::Syntax, place, "nothing may follow `\\` on its line");
    if (text == "(" || text == "[") {
      checkNesting(brackets.size(), maxBrackets, "brackets", token);
      brackets.push_back(&token);
    } else if (text == ")" || text == "]") {
      if (brackets.empty())
        fail(Mistake::Syntax, place, quote(text) + " closes nothing");
      Token &open = *brackets.pop_back_val();
      if ((open.getText() == "(") != (text == ")"))
        fail(Mistake::Syntax, place,
             quote(text) + " does not close the " + quote(open.getText()) + " on line " +
                 std::to_string(open.getLine()));
    }
  }

  Tokens finish(std::unique_ptr<Token> end) {
    if (!brackets.empty())
      fail(Mistake::Syntax, placeOf(*brackets.back(), source),
           "this " + quote(brackets.back()->getText()) + " is never closed");
    endLine(*end);
    for (; margins.size() > 1; margins.pop_back())
      add(TileParser::DEDENT, *end);
    tokens.push_back(std::move(end));
    return std::move(tokens);
  }

  const Source &source;
  size_t &seen;
  llvm::SmallVector<llvm::StringRef> lines, margins = {""};
  llvm::SmallVector<Token *> brackets;
  bool inLine = false;
  Tokens tokens;
};

} // namespace

Tokens layOut(antlr4::Lexer &lexer, const Source &source, size_t &seen) {
  return Layout(source, seen).run(lexer);
}

Place placeOf(const Token &token, const Source &source) {
  return {&source, int(token.getLine()), int(token.getCharPositionInLine()) + 1};
}

} // namespace tilec::frontend
