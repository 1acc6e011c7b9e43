//===- BytePairs.h - Byte-pair encoding of one word -----------------------===//
//
// A word starts as one token for each character, and neighbours merge in the
// order in which the merges were added. With `l o` and then `lo w`, the word
// `slow` becomes `s lo w` and then `s low`.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Files.h"

#include <unordered_map>

namespace example {

class BytePairs {
public:
  /// `vocabulary`, from `file`, gives each token's number, which must be below `limit`.
  BytePairs(const Path &file, const Json &vocabulary, std::int64_t limit);

  /// False unless both parts are tokens, and so is the whole.
  [[nodiscard]] bool addMerge(const std::string &left, const std::string &right);
  /// Likewise, with a space between the two.
  [[nodiscard]] bool addMerge(const std::string &pair);
  std::size_t mergeCount() const { return merges.size(); }

  /// A token's number, or -1.
  int find(const std::string &name) const;
  void encode(const std::string &word, std::vector<int> &into) const;

  std::unordered_map<std::string, int> tokens;
  std::int64_t limit;
  bool prefersWholeWords = false; ///< A word that is a token needs no merges.
  bool fallsBackToBytes = false;  ///< A character that is no token becomes tokens such as `<0xE2>`.

private:
  std::vector<int> spell(std::string_view word) const;

  struct Merge {
    int rank, token;
  };
  std::map<std::pair<int, int>, Merge> merges;
};

/// Such as `<0xE2>`.
std::string nameOfByte(unsigned char byte);

} // namespace example
