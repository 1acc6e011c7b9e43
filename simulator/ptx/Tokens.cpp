//===- Tokens.cpp - PTX text as a sequence of tokens ----------------------===//
#include "simulator/ptx/Tokens.h"

#include "simulator/Fault.h"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tilec::sim {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isNamePart(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

/// The kind and length of the token that `rest` starts with.
std::pair<Token::Kind, size_t> measure(std::string_view rest, int line) {
  auto at = [&](size_t i) { return i < rest.size() ? rest[i] : '\0'; };
  char first = rest[0];
  size_t end = 1;
  if (first == '"') {
    for (; at(end) != '"'; end += at(end) == '\\' ? 2 : 1)
      if (end >= rest.size() || at(end) == '\n')
        malformed(line, "this string does not end");
    return {Token::String, end + 1};
  }
  if (first == '.') {
    while (isNamePart(at(end)))
      ++end;
    return {Token::Directive, end};
  }
  if (isNamePart(first) || first == '%') {
    auto isExponentSign = [&] {
      return isDigit(first) && (at(end) == '-' || at(end) == '+') && (at(end - 1) | 32) == 'e' &&
             rest.substr(0, end).find('.') != std::string_view::npos;
    };
    for (;; ++end) {
      if (at(end) == ':' && at(end + 1) == ':')
        ++end;
      else if (!isNamePart(at(end)) && at(end) != '.' && !isExponentSign())
        return {isDigit(first) ? Token::Number : Token::Word, end};
    }
  }
  if (std::string_view("{}[]()<>,;:@!|+-=").find(first) == std::string_view::npos)
    malformed(line, text("unexpected byte ", hex(std::uint8_t(first))));
  return {Token::Mark, 1};
}

template <typename T, typename Format>
bool parseAll(std::string_view digits, T &value, Format format) {
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, format);
  return error == std::errc() && end == digits.data() + digits.size();
}

} // namespace

std::vector<Token> tokenize(std::string_view ptx) {
  std::vector<Token> tokens;
  int line = 1;
  while (!ptx.empty()) {
    size_t length = 1;
    if (ptx.starts_with("//")) {
      length = std::min(ptx.find('\n'), ptx.size());
    } else if (ptx.starts_with("/*")) {
      length = ptx.find("*/", 2);
      if (length == std::string_view::npos)
        malformed(line, "this comment does not end");
      length += 2;
    } else if (ptx[0] != ' ' && ptx[0] != '\t' && ptx[0] != '\n' && ptx[0] != '\r') {
      auto [kind, size] = measure(ptx, line);
      tokens.push_back({kind, line, ptx.substr(0, length = size)});
    }
    line += int(std::count(ptx.begin(), ptx.begin() + length, '\n'));
    ptx.remove_prefix(length);
  }
  tokens.push_back({Token::End, line, ""});
  return tokens;
}

const Token &Cursor::next() {
  if (token->kind == Token::End)
    malformed(token->line, "the text ends too early");
  return *token++;
}

bool Cursor::accept(std::string_view text) {
  bool found = at(text);
  token += found;
  return found;
}

void Cursor::expect(std::string_view wanted) {
  if (!accept(wanted))
    expected(text("`", wanted, "`"));
}

std::string_view Cursor::expect(Token::Kind kind, std::string_view what) {
  if (token->kind != kind)
    expected(what);
  return next().text;
}

Literal Cursor::literal() {
  bool negative = accept("-");
  if (token->kind != Token::Number)
    expected("a number");
  std::string_view digits = token->text;
  digits.remove_suffix(digits.ends_with('U'));
  char prefix = digits.size() > 2 && digits[0] == '0' ? char(digits[1] | 32) : '\0';
  Literal value;
  bool valid = false;
  if (prefix == 'f' || prefix == 'd' || prefix == 'x' || prefix == 'b') {
    value.floatBits = prefix == 'f' ? 32 : prefix == 'd' ? 64 : 0;
    valid = parseAll(digits.substr(2), value.bits, prefix == 'b' ? 2 : 16);
  } else if (digits.find('.') != std::string_view::npos) {
    double real = 0;
    valid = parseAll(digits, real, std::chars_format::general);
    value = {std::bit_cast<std::uint64_t>(real), 64};
  } else {
    valid = parseAll(digits, value.bits, digits[0] == '0' ? 8 : 10);
  }
  if (!valid)
    expected("a number");
  if (negative)
    value.bits = value.floatBits ? value.bits ^ 1ULL << (value.floatBits - 1) : -value.bits;
  next();
  return value;
}

std::uint32_t Cursor::natural(std::uint32_t limit) {
  Cursor start = *this;
  Literal value = literal();
  if (value.floatBits || value.bits > limit)
    start.expected(text("an integer from 0 to ", limit));
  return value.bits;
}

void Cursor::skipPast(std::string_view text) {
  while (!accept(text))
    next();
}

void Cursor::skipBraces() {
  expect("{");
  for (int depth = 1; depth > 0; next())
    depth += at("{") - at("}");
}

void Cursor::expected(std::string_view what) const {
  std::string found =
      token->kind == Token::End ? "the end of the text" : text("`", token->text, "`");
  malformed(token->line, text("expected ", what, ", found ", found));
}

} // namespace tilec::sim
