//===- Pattern.cpp - Cuts UTF-8 text by a regular expression --------------===//
#include "Pattern.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace example {
namespace {

PCRE2_SPTR bytesOf(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::shared_ptr<pcre2_code> compile(const std::string &expression) {
  int error = 0;
  PCRE2_SIZE place = 0;
  return {pcre2_compile(bytesOf(expression), expression.size(), PCRE2_UTF | PCRE2_UCP, &error,
                        &place, nullptr),
          pcre2_code_free};
}

std::shared_ptr<pcre2_match_data> roomForMatch() {
  return {pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
}

} // namespace

Pattern::Pattern(const std::string &expression) : code(compile(expression)) {
  if (!code)
    throw std::runtime_error("`" + expression + "` is not a regular expression that PCRE2 takes");
}

std::vector<std::string> Pattern::cut(std::string_view text) const {
  std::vector<std::string> pieces;
  std::shared_ptr<pcre2_match_data> match = roomForMatch();
  for (std::size_t done = 0; done < text.size();) {
    int found = pcre2_match(code.get(), bytesOf(text), text.size(), done,
                            PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (found < PCRE2_ERROR_NOMATCH)
      throw std::runtime_error("the prompt is too much for the tokeniser's regular expression");
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match.get());
    for (int side : {0, 1})
      if (std::size_t end = found < 0 ? text.size() : ends[side]; end > done) {
        pieces.emplace_back(text.substr(done, end - done));
        done = end;
      }
  }
  return pieces;
}

bool isUtf8(std::string_view text) {
  // PCRE2 checks the whole text before it matches anything.
  static const std::shared_ptr<pcre2_code> anything = compile("");
  return text.empty() || pcre2_match(anything.get(), bytesOf(text), text.size(), 0, 0,
                                     roomForMatch().get(), nullptr) >= 0;
}

std::string_view firstCharacter(std::string_view text) {
  return text.substr(0, std::max(1, std::countl_one(static_cast<unsigned char>(text[0]))));
}

} // namespace example
