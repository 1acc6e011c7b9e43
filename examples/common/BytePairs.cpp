//===- BytePairs.cpp - Byte-pair encoding of one word ---------------------===//
#include "BytePairs.h"

#include "Pattern.h"

#include <set>

namespace example {

std::string nameOfByte(unsigned char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {'<', '0', 'x', digits[byte / 16], digits[byte % 16], '>'};
}

BytePairs::BytePairs(const Path &file, const Json &vocabulary, std::int64_t limit) : limit(limit) {
  for (const auto &[name, token] : vocabulary.items()) {
    if (!token.is_number_unsigned() || token >= limit)
      fail(file, "every token must be a whole number below config.json's `vocab_size`");
    tokens[name] = token;
  }
}

bool BytePairs::addMerge(const std::string &left, const std::string &right) {
  int first = find(left), second = find(right), whole = find(left + right);
  if (first < 0 || second < 0 || whole < 0)
    return false;
  merges.insert({{first, second}, {int(merges.size()), whole}});
  return true;
}

bool BytePairs::addMerge(const std::string &pair) {
  std::size_t gap = pair.find(' ');
  return gap != pair.npos && addMerge(pair.substr(0, gap), pair.substr(gap + 1));
}

int BytePairs::find(const std::string &name) const {
  auto found = tokens.find(name);
  return found == tokens.end() ? -1 : found->second;
}

std::vector<int> BytePairs::spell(std::string_view word) const {
  std::vector<int> spelled;
  while (!word.empty()) {
    std::string character(firstCharacter(word));
    word.remove_prefix(character.size());
    if (int token = find(character); token >= 0 || !fallsBackToBytes)
      spelled.push_back(token);
    else
      for (char byte : character)
        spelled.push_back(find(nameOfByte(byte)));
  }
  if (std::ranges::count(spelled, -1) > 0)
    throw std::runtime_error("the prompt has a character for which the model has no token");
  return spelled;
}

void BytePairs::encode(const std::string &word, std::vector<int> &into) const {
  if (int whole = prefersWholeWords ? find(word) : -1; whole >= 0)
    return into.push_back(whole);
  std::map<std::size_t, int> parts; // Each token, by the place of its first part.
  for (int token : spell(word))
    parts.emplace(parts.size(), token);
  auto mergeAt = [&](auto left) -> const Merge * {
    if (left == parts.end() || std::next(left) == parts.end())
      return nullptr;
    auto found = merges.find({left->second, std::next(left)->second});
    return found == merges.end() ? nullptr : &found->second;
  };

  std::set<std::pair<int, std::size_t>> offers; // Ranks and places, some of them out of date.
  auto offer = [&](auto left) {
    if (const Merge *merge = mergeAt(left))
      offers.emplace(merge->rank, left->first);
  };
  for (auto part = parts.begin(); part != parts.end(); ++part)
    offer(part);
  while (!offers.empty()) {
    auto [rank, place] = offers.extract(offers.begin()).value();
    auto left = parts.find(place);
    const Merge *merge = mergeAt(left);
    if (!merge || merge->rank != rank)
      continue;
    left->second = merge->token;
    parts.erase(std::next(left));
    offer(left);
    if (left != parts.begin())
      offer(std::prev(left));
  }
  for (auto [place, token] : parts)
    into.push_back(token);
}

} // namespace example
