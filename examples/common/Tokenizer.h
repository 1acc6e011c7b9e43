//===- Tokenizer.h - Hugging Face's byte-pair tokenisers ------------------===//
//
// A text is cut at its added tokens, such as `<|im_end|>`. What lies between
// them goes through the steps that tokenizer.json lists, which respell it and
// cut it into words, such as ` don`, `'t` and `?!`. Each word is then encoded.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "BytePairs.h"

#include <functional>

namespace example {

class Tokenizer {
public:
  /// Reads a tokenizer.json, all of whose tokens must be below `limit`.
  static Tokenizer read(const Path &file, std::int64_t limit);
  /// `description` is as that file, whose `model` is given here as `pairs`.
  Tokenizer(Path file, const Json &description, BytePairs pairs);

  /// Gives a text in which `encode` finds no special token, and loses no character.
  std::string quote(std::string_view text) const;
  std::vector<int> encode(std::string_view text) const;
  /// With the tokens that the model expects around a whole text, such as `<s>`.
  std::vector<int> encodeWhole(std::string_view text) const;
  /// A token's bytes, which may be only a part of a character.
  const std::string &decode(int token) const { return spellings.at(token); }

private:
  struct AddedToken {
    std::string text;
    int token;
    bool isSpecial;
  };
  /// Makes words of a word, given whether it starts the whole text.
  using Step = std::function<std::vector<std::string>(std::string word, bool isFirst)>;

  void addStep(const Json &step);
  void addFrame(const Json &processor);
  void addDecoder(const Json &decoder);
  int checked(const Json &token) const;
  /// The longest with which `text` starts, or null.
  const AddedToken *addedAt(std::string_view text) const;
  void encodePlain(std::string text, bool isFirst, std::vector<int> &into) const;

  Path file;
  BytePairs pairs;
  std::vector<AddedToken> added;
  std::vector<Step> steps;
  std::vector<int> before, after;
  std::vector<std::string> spellings;
};

} // namespace example
