//===- Pattern.h - Cuts UTF-8 text by a regular expression ----------------===//
#pragma once

#include <memory>
#include <string>
#include <vector>

struct pcre2_real_code_8;

namespace example {

class Pattern {
public:
  /// In Perl's syntax, with Unicode's classes.
  explicit Pattern(const std::string &expression);

  /// The matches and what lies between them, in order. `text` must be UTF-8.
  std::vector<std::string> cut(std::string_view text) const;

private:
  std::shared_ptr<pcre2_real_code_8> code;
};

bool isUtf8(std::string_view text);
/// The bytes of the character that starts a text of UTF-8.
std::string_view firstCharacter(std::string_view text);

} // namespace example
