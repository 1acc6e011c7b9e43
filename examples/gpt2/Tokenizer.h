//===- Tokenizer.h - GPT-2's byte-level byte-pair encoding ----------------===//
#pragma once

#include "Files.h"

#include <array>
#include <map>

namespace gpt2 {

class Tokenizer {
public:
  /// Reads vocab.json and merges.txt. Every token must be below `vocabulary`.
  Tokenizer(const Path &folder, std::int64_t vocabulary);

  std::vector<int> encode(std::string_view text) const;
  /// A token's bytes, which may be only a part of a character.
  const std::string &decode(int token) const { return spellings.at(token); }

private:
  void encodeWord(std::string_view word, std::vector<int> &tokens) const;

  struct Merge {
    int rank, token;
  };
  std::map<std::pair<int, int>, Merge> merges;
  std::array<int, 256> byteTokens{};
  std::vector<std::string> spellings;
  int markerToken = -1;
};

} // namespace gpt2
