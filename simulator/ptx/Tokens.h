//===- Tokens.h - PTX text as a sequence of tokens ------------------------===//
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tilec::sim {

struct Token {
  /// A word is a name or a whole opcode, dots included. A directive is one `.name`.
  enum Kind { Word, Directive, Number, String, Mark, End };
  Kind kind;
  int line;
  std::string_view text;
};

/// The last token is `End`.
std::vector<Token> tokenize(std::string_view ptx);

struct Literal {
  std::uint64_t bits = 0;
  int floatBits = 0; ///< 32 or 64, or 0 for an integer.
};

/// A position in the tokens. It never moves past `End`, and throws on what it does not expect.
class Cursor {
public:
  explicit Cursor(const Token *token = nullptr) : token(token) {}

  const Token &peek() const { return *token; }
  bool at(std::string_view text) const { return token->text == text; }
  const Token &next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);
  Literal literal();
  /// A size, count or index: an integer from 0 to `limit`.
  std::uint32_t natural(std::uint32_t limit = 1U << 30);
  void skipPast(std::string_view text);
  /// Skips from a `{` past its `}`.
  void skipBraces();
  [[noreturn]] void expected(std::string_view what) const;

private:
  const Token *token;
};

} // namespace tilec::sim
