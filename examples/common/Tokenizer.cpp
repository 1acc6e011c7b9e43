//===- Tokenizer.cpp - Hugging Face's byte-pair tokenisers ----------------===//
#include "Tokenizer.h"

#include "Pattern.h"

#include <algorithm>

namespace example {
namespace {

using Words = std::vector<std::string>;

/// No UTF-8 has this byte. `quote` breaks special tokens with it, and `encode` then drops it.
constexpr char breaker = '\xff';

/// What `ByteLevel` cuts by.
constexpr const char *gpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// `ByteLevel` writes each byte as a visible character: itself, or else the next from U+0100 on.
const std::array<std::string, 256> &byteCharacters() {
  static const auto characters = [] {
    std::array<std::string, 256> all;
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      int code = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad) ? byte : spare++;
      all[byte] = code < 0x80 ? std::string{char(code)}
                              : std::string{char(0xc0 | code >> 6), char(0x80 | (code & 0x3f))};
    }
    return all;
  }();
  return characters;
}

/// A text that is not all such characters stands for itself.
std::string bytesOf(const std::string &characters) {
  static const auto bytes = [] {
    std::map<std::string_view, char> all;
    for (int byte = 0; byte < 256; ++byte)
      all[byteCharacters()[byte]] = char(byte);
    return all;
  }();
  std::string result;
  for (std::string_view rest = characters; !rest.empty();) {
    auto found = bytes.find(firstCharacter(rest));
    if (found == bytes.end())
      return characters;
    result += found->second;
    rest.remove_prefix(found->first.size());
  }
  return result;
}

std::string replaced(std::string_view text, const std::string &old, const std::string &fresh) {
  std::string result;
  for (std::size_t at = 0; !old.empty() && (at = text.find(old)) != text.npos;) {
    result.append(text.substr(0, at)).append(fresh);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

/// Cuts before each `mark`.
Words cutBefore(const std::string &text, const std::string &mark) {
  Words words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size())
    words.push_back(text.substr(start, text.find(mark, start + 1) - start));
  return words;
}

/// The steps of a part of tokenizer.json, which may be null, one step or a `Sequence`.
std::vector<Json> stepsOf(const Json &description, const char *part, const char *list) {
  std::vector<Json> steps;
  std::function<void(const Json &)> add = [&](const Json &step) {
    if (step.at("type") == "Sequence")
      std::ranges::for_each(step.at(list), add);
    else
      steps.push_back(step);
  };
  if (Json given = description.value(part, Json()); !given.is_null())
    add(given);
  return steps;
}

void requireUtf8(std::string_view text) {
  if (!isUtf8(text))
    throw std::runtime_error("the prompt is not UTF-8");
}

} // namespace

Tokenizer Tokenizer::read(const Path &file, std::int64_t limit) try {
  const Json description = readJson(file), &model = description.at("model");
  requireChoices(file, model, {{"type", "BPE"}, {"dropout", nullptr}});
  for (const char *key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (Json affix = model.value(key, Json()); !affix.is_null() && affix != Json(""))
      fail(file, "`" + std::string(key) + "` is not supported");
  BytePairs pairs(file, model.at("vocab"), limit);
  pairs.prefersWholeWords = model.value("ignore_merges", false);
  pairs.fallsBackToBytes = model.value("byte_fallback", false);
  for (const Json &merge : model.at("merges"))
    if (!(merge.is_string() ? pairs.addMerge(merge) : pairs.addMerge(merge.at(0), merge.at(1))))
      fail(file, merge.dump() + " does not merge two tokens into a third");
  return {file, description, std::move(pairs)};
} catch (const Json::exception &error) {
  fail(file, std::string("it does not describe a tokeniser: ") + error.what());
}

Tokenizer::Tokenizer(Path path, const Json &description, BytePairs model)
    : file(std::move(path)), pairs(std::move(model)), spellings(pairs.limit) {
  for (const Json &step : stepsOf(description, "normalizer", "normalizers"))
    addStep(step);
  bool normalises = !steps.empty();
  for (const Json &step : stepsOf(description, "pre_tokenizer", "pretokenizers"))
    addStep(step);
  for (const Json &processor : stepsOf(description, "post_processor", "processors"))
    addFrame(processor);
  for (const auto &[name, token] : pairs.tokens)
    spellings[token] = name;
  for (const Json &decoder : stepsOf(description, "decoder", "decoders"))
    addDecoder(decoder);
  for (const Json &token : description.value("added_tokens", Json::array())) {
    requireChoices(file, token, {{"lstrip", false}, {"rstrip", false}, {"single_word", false}});
    if (normalises)
      requireChoices(file, token, {{"normalized", false}});
    added.push_back({token.at("content"), checked(token.at("id")), token.value("special", false)});
    spellings[added.back().token] = added.back().text;
  }
  std::erase_if(added, [](const AddedToken &token) { return token.text.empty(); });
  std::ranges::sort(added, std::greater(), [](const auto &token) { return token.text.size(); });
}

int Tokenizer::checked(const Json &token) const {
  if (!token.is_number_integer() || token < 0 || token >= pairs.limit)
    fail(file, "every token must be a whole number below config.json's `vocab_size`");
  return token;
}

void Tokenizer::addStep(const Json &step) {
  auto respell = [&](const auto &change) {
    steps.push_back([=](const std::string &word, bool) { return Words{change(word)}; });
  };
  auto cut = [&](const std::string &expression) {
    steps.push_back([by = Pattern(expression)](const auto &word, bool) { return by.cut(word); });
  };
  std::string type = step.at("type");
  if (type == "Prepend") {
    respell([start = std::string(step.at("prepend"))](const auto &word) { return start + word; });
  } else if (type == "Replace" && step.at("pattern").contains("String")) {
    std::string old = step["pattern"]["String"], fresh = step.at("content");
    respell([=](const auto &word) { return replaced(word, old, fresh); });
  } else if (type == "Digits") {
    cut(step.at("individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Split" && step.at("pattern").contains("Regex")) {
    requireChoices(file, step, {{"behavior", "Isolated"}, {"invert", false}});
    cut(step["pattern"]["Regex"]);
  } else if (type == "ByteLevel") {
    if (step.at("add_prefix_space"))
      respell([](const auto &word) { return word.starts_with(' ') ? word : " " + word; });
    if (step.value("use_regex", true))
      cut(gpt2Words);
    respell([](const auto &word) {
      std::string characters;
      for (unsigned char byte : word)
        characters += byteCharacters()[byte];
      return characters;
    });
  } else if (type == "Metaspace") {
    std::string space = step.at("replacement");
    std::string when =
        step.value("prepend_scheme", step.value("add_prefix_space", true) ? "always" : "never");
    steps.push_back([=, cuts = step.value("split", true)](std::string word, bool isFirst) {
      word = replaced(word, " ", space);
      if (!word.starts_with(space) && (when == "always" || (when == "first" && isFirst)))
        word.insert(0, space);
      return cuts ? cutBefore(word, space) : Words{word};
    });
  } else {
    fail(file, "this step is not supported: " + step.dump().substr(0, 200));
  }
}

void Tokenizer::addFrame(const Json &processor) {
  if (processor.at("type") == "ByteLevel") // It moves only offsets, which nothing here keeps.
    return;
  requireChoices(file, processor, {{"type", "TemplateProcessing"}});
  std::vector<int> *side = &before;
  for (const Json &part : processor.at("single")) {
    if (part.contains("Sequence")) {
      side = &after;
      continue;
    }
    std::string name = part.at("SpecialToken").at("id");
    for (const Json &token : processor.at("special_tokens").at(name).at("ids"))
      side->push_back(checked(token));
  }
}

void Tokenizer::addDecoder(const Json &decoder) {
  auto replace = [&](const std::string &old, const std::string &fresh) {
    for (std::string &spelling : spellings)
      spelling = replaced(spelling, old, fresh);
  };
  std::string type = decoder.at("type");
  if (type == "ByteLevel") {
    std::ranges::transform(spellings, spellings.begin(), bytesOf);
  } else if (type == "Replace" && decoder.at("pattern").contains("String")) {
    replace(decoder["pattern"]["String"], decoder.at("content"));
  } else if (type == "Metaspace") {
    replace(decoder.at("replacement"), " ");
  } else if (type == "ByteFallback") {
    for (int byte = 0; byte < 256; ++byte)
      if (int token = pairs.find(nameOfByte(byte)); token >= 0)
        spellings[token] = {char(byte)};
  } else if (type != "Fuse" && type != "Strip") { // These two tidy only the start of a whole text.
    fail(file, "the decoder `" + type + "` is not supported");
  }
}

const Tokenizer::AddedToken *Tokenizer::addedAt(std::string_view text) const {
  auto found = std::ranges::find_if(
      added, [&](const AddedToken &token) { return text.starts_with(token.text); });
  return found == added.end() ? nullptr : &*found;
}

std::string Tokenizer::quote(std::string_view text) const {
  requireUtf8(text);
  std::string quoted;
  for (; !text.empty(); text.remove_prefix(1)) {
    quoted += text[0];
    if (const AddedToken *token = addedAt(text); token && token->isSpecial)
      quoted += breaker;
  }
  return quoted;
}

std::vector<int> Tokenizer::encode(std::string_view text) const {
  std::vector<int> tokens;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size();) {
    const AddedToken *found = addedAt(text.substr(at));
    if (found) {
      encodePlain(std::string(text.substr(start, at - start)), start == 0, tokens);
      tokens.push_back(found->token);
      start = at + found->text.size();
    }
    at = found ? start : at + 1;
  }
  encodePlain(std::string(text.substr(start)), start == 0, tokens);
  return tokens;
}

std::vector<int> Tokenizer::encodeWhole(std::string_view text) const {
  requireUtf8(text);
  std::vector<int> tokens = encode(text);
  tokens.insert(tokens.begin(), before.begin(), before.end());
  tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

void Tokenizer::encodePlain(std::string text, bool isFirst, std::vector<int> &into) const {
  std::erase(text, breaker);
  requireUtf8(text);
  Words words;
  if (!text.empty())
    words.push_back(std::move(text));
  for (const Step &step : steps) {
    Words made;
    for (std::string &word : words)
      std::ranges::move(step(std::move(word), isFirst && made.empty()), std::back_inserter(made));
    words = std::move(made);
  }
  for (const std::string &word : words)
    pairs.encode(word, into);
}

} // namespace example
