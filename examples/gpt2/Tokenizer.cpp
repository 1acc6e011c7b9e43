//===- Tokenizer.cpp - GPT-2's byte-level byte-pair encoding --------------===//
//
// A text is cut into words, such as ` don`, `'t` and `?!`. A word starts as one
// token for each byte, and neighbours merge in the order that merges.txt gives.
//
//===----------------------------------------------------------------------===//
#include "Tokenizer.h"

#include <algorithm>
#include <bit>
#include <set>

namespace gpt2 {
namespace {

constexpr std::string_view marker = "<|endoftext|>";

enum Kind { Letter, Number, Space, Other };
/// Where each run of code points of one kind starts.
constexpr std::pair<char32_t, Kind> runs[] = {
#include "CharacterKinds.inc"
};

struct Character {
  char32_t code;
  std::size_t bytes;

  Kind kind() const {
    return std::ranges::upper_bound(runs, code, {}, &std::pair<char32_t, Kind>::first)[-1].second;
  }
};

Character firstCharacter(std::string_view text) {
  auto lead = static_cast<unsigned char>(text[0]);
  std::size_t bytes = std::countl_one(lead);
  if (bytes == 0)
    return {lead, 1};
  bool whole = bytes >= 2 && bytes <= 4 && bytes <= text.size();
  char32_t code = lead & (0x7f >> bytes);
  for (std::size_t i = 1; whole && i < bytes; ++i) {
    whole = (text[i] & 0xc0) == 0x80;
    code = code << 6 | (text[i] & 0x3f);
  }
  if (!whole)
    throw std::runtime_error("the prompt is not UTF-8");
  return {code, bytes};
}

/// The bytes that match `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+|
/// ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`.
std::size_t firstWordLength(std::string_view text) {
  for (std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"})
    if (text.starts_with(ending))
      return ending.size();
  std::size_t end = text.size() > 1 && text[0] == ' ', last = 0;
  Kind kind = firstCharacter(text.substr(end)).kind();
  while (end < text.size()) {
    Character next = firstCharacter(text.substr(end));
    if (next.kind() != kind) // A run of spaces leaves its last one to what follows.
      return kind == Space && last > 0 ? last : end;
    last = std::exchange(end, end + next.bytes);
  }
  return end;
}

/// The files write each byte as a visible character: itself, or else the next one from U+0100 on.
std::map<char32_t, char> bytesByCharacter() {
  std::map<char32_t, char> bytes;
  for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
    bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    bytes[visible ? byte : spare++] = char(byte);
  }
  return bytes;
}

} // namespace

Tokenizer::Tokenizer(const Path &folder, std::int64_t vocabulary) : spellings(vocabulary) {
  Path file = folder / "vocab.json";
  const Json tokens = readJson(file);
  const std::map<char32_t, char> bytes = bytesByCharacter();
  byteTokens.fill(-1);
  for (const auto &[name, token] : tokens.items()) {
    if (!token.is_number_unsigned() || token >= vocabulary)
      fail(file, "every token must be a whole number below config.json's `vocab_size`");
    std::string spelling;
    for (std::string_view rest = name; !rest.empty();) {
      Character next = firstCharacter(rest);
      if (!bytes.contains(next.code))
        fail(file, "token " + token.dump() + " is not spelled in bytes");
      spelling += bytes.at(next.code);
      rest.remove_prefix(next.bytes);
    }
    if (spelling.size() == 1)
      byteTokens[static_cast<unsigned char>(spelling[0])] = token;
    spellings[token] = spelling;
  }
  if (std::ranges::count(byteTokens, -1))
    fail(file, "it must have a token for each of the 256 bytes");
  markerToken = tokens.value(marker, -1);

  file = folder / "merges.txt";
  std::ifstream lines = openFile(file);
  int rank = 0;
  for (std::string line; std::getline(lines, line); ++rank) {
    if (line.ends_with('\r'))
      line.pop_back();
    if (line.empty() || line.starts_with("#version"))
      continue;
    std::size_t gap = line.find(' ');
    std::string left = line.substr(0, gap), right = line.substr(gap + 1);
    auto merged = tokens.find(left + right);
    if (gap == line.npos || !tokens.contains(left) || !tokens.contains(right) ||
        merged == tokens.end())
      fail(file, "line " + std::to_string(rank + 1) + " does not merge two tokens of vocab.json");
    merges[{tokens[left], tokens[right]}] = {rank, *merged};
  }
  // Each token comes from a merge, but for the bytes and the marker.
  if (merges.size() + byteTokens.size() + (markerToken >= 0) < tokens.size())
    fail(file, "it stops short: it has too few merges for the tokens of vocab.json");
}

std::vector<int> Tokenizer::encode(std::string_view text) const {
  std::vector<int> tokens;
  while (true) {
    std::size_t stop = markerToken < 0 ? text.npos : text.find(marker);
    for (std::string_view rest = text.substr(0, stop); !rest.empty();) {
      std::size_t length = firstWordLength(rest);
      encodeWord(rest.substr(0, length), tokens);
      rest.remove_prefix(length);
    }
    if (stop == text.npos)
      return tokens;
    tokens.push_back(markerToken);
    text.remove_prefix(stop + marker.size());
  }
}

void Tokenizer::encodeWord(std::string_view word, std::vector<int> &tokens) const {
  std::map<std::size_t, int> parts; // Each token, by its first byte.
  for (std::size_t i = 0; i < word.size(); ++i)
    parts[i] = byteTokens[static_cast<unsigned char>(word[i])];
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
    tokens.push_back(token);
}

} // namespace gpt2
