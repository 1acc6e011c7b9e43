//===- Checkpoint.cpp - Reads GPT-2's folder ------------------------------===//
#include "Checkpoint.h"

#include <algorithm>
#include <sstream>

namespace gpt2 {

Config::Config(const Path &file) {
  Json json = readJson(file);
  // The only choices that gpt2.tile implements, which are also the defaults.
  const Json choices = {{"model_type", "gpt2"},
                        {"activation_function", "gelu_new"},
                        {"scale_attn_weights", true},
                        {"scale_attn_by_inverse_layer_idx", false},
                        {"tie_word_embeddings", true}};
  requireChoices(file, json, choices);

  auto size = [&](const std::string &key) { return sizeIn(file, json, key); };
  layers = size("n_layer");
  heads = size("n_head");
  width = size("n_embd");
  hidden = json["n_inner"].is_null() ? 4 * width : size("n_inner");
  context = size("n_positions");
  vocabulary = size("vocab_size");
  if (width % heads != 0)
    fail(file, "`n_embd` must be a multiple of `n_head`");
  if (!json["layer_norm_epsilon"].is_number())
    fail(file, "`layer_norm_epsilon` must be a number");
  epsilon = json["layer_norm_epsilon"];
  lastToken = json["eos_token_id"].is_number_integer() ? json["eos_token_id"].get<int>() : -1;
}

Tokenizer readTokenizer(const Path &folder, std::int64_t vocabulary) {
  Path file = folder / "vocab.json", merges = folder / "merges.txt";
  BytePairs pairs(file, readJson(file), vocabulary);
  std::istringstream lines(readText(merges));
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number)
    if (!line.empty() && !line.starts_with("#version") && !pairs.addMerge(line))
      fail(merges, "line " + std::to_string(number) + " does not merge two tokens of vocab.json");

  const Json bytes = {{"type", "ByteLevel"}, {"add_prefix_space", false}};
  Json description = {{"pre_tokenizer", bytes}, {"decoder", bytes}};
  const std::string marker = "<|endoftext|>";
  if (int token = pairs.find(marker); token >= 0)
    description["added_tokens"].push_back({{"content", marker}, {"id", token}});
  // Each token comes from a merge, but for the bytes and the marker.
  if (pairs.mergeCount() + 256 + description.count("added_tokens") < pairs.tokens.size())
    fail(merges, "it stops short: it has too few merges for the tokens of vocab.json");
  return {file, description, std::move(pairs)};
}

Weights::Weights(Path path)
    : file(std::move(path)), tensors(tile::Safetensors::open(file).value()),
      prefix(std::ranges::count(tensors.names(), "transformer.wte.weight") ? "transformer." : "") {}

std::vector<float> Weights::read(const std::string &name, const Shape &shape) const {
  return readFloats(file, tensors, prefix + name, shape);
}

} // namespace gpt2
