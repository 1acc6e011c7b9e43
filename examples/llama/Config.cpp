//===- Config.cpp - Reads config.json -------------------------------------===//
#include "Config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace llama {
namespace {

/// In these files, a null is the same as no value.
Json withoutNulls(const Json &json) {
  Json kept = Json::object();
  kept.merge_patch(json);
  return kept;
}

double positiveIn(const Path &file, const Json &json, const std::string &key) {
  Json value = json.value(key, Json());
  if (!value.is_number() || value <= 0)
    fail(file, "`" + key + "` must be a number above 0");
  return value;
}

std::vector<float> ratesOf(const Path &file, const Json &json, std::int64_t depth) {
  // Older files have the base at the top, and the rest in `rope_scaling`.
  Json rope = {{"rope_theta", json.value("rope_theta", Json(10000))}};
  for (const char *key : {"rope_parameters", "rope_scaling"})
    rope.update(json.value(key, Json::object()));
  requireChoices(file, rope, {{"partial_rotary_factor", 1}});
  auto number = [&](const std::string &key) { return positiveIn(file, rope, key); };
  std::string kind = rope.value("rope_type", rope.value("type", "default"));
  if (kind != "default" && kind != "linear" && kind != "llama3")
    fail(file,
         "the `rope_type` `" + kind + "` is not supported; `default`, `linear` and `llama3` are");

  std::vector<float> rates;
  for (std::int64_t i = 0; i < depth; i += 2) {
    double rate = std::pow(number("rope_theta"), -double(i) / double(depth));
    double kept = kind == "default" ? 1 : 0; // The share of the rate that is not slowed.
    if (kind == "llama3") {
      double turns = number("original_max_position_embeddings") * rate / (2 * std::numbers::pi);
      double low = number("low_freq_factor"), high = number("high_freq_factor");
      kept = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
    }
    rates.push_back(float(kept == 1 ? rate : std::lerp(rate / number("factor"), rate, kept)));
  }
  return rates;
}

void addLastTokens(const Path &file, const Json &json, std::set<int> &tokens) {
  // A loop over a number gives that number.
  for (const Json &token : json.value("eos_token_id", Json())) {
    if (!token.is_number_integer())
      fail(file, "`eos_token_id` must be a whole number, or a list of them");
    tokens.insert(token.get<int>());
  }
}

} // namespace

Config::Config(const Path &folder) {
  Path file = folder / "config.json";
  const Json given = readJson(file);
  try {
    const Json json = withoutNulls(given);
    std::string family = json.value("model_type", "none");
    if (family != "llama" && family != "mistral")
      fail(file, "the `model_type` `" + family + "` is not supported; `llama` and `mistral` are");
    for (const Json &name : json.value("architectures", Json()))
      if (!name.get<std::string>().ends_with("ForCausalLM"))
        fail(file, "the architecture " + name.dump() + " does not generate text");
    if (json.contains("quantization_config"))
      fail(file, "a `quantization_config` is not supported; give `--int4` the plain weights");
    requireChoices(file, json,
                   {{"hidden_act", "silu"},
                    {"attention_bias", false},
                    {"mlp_bias", false},
                    {"partial_rotary_factor", 1}});

    auto size = [&](const std::string &key) { return sizeIn(file, json, key); };
    layers = size("num_hidden_layers");
    width = size("hidden_size");
    hidden = size("intermediate_size");
    heads = size("num_attention_heads");
    groups = json.contains("num_key_value_heads") ? size("num_key_value_heads") : heads;
    depth = json.contains("head_dim") ? size("head_dim") : width / heads;
    vocabulary = size("vocab_size");
    context = size("max_position_embeddings");
    // Up to its length, a sliding window hides nothing. Mistral has one unless it says null.
    if (family == "mistral" && given.value("sliding_window", Json(true)) != nullptr)
      context = std::min(context, json.contains("sliding_window") ? size("sliding_window") : 4096);
    if (heads % groups != 0)
      fail(file, "`num_attention_heads` must be a multiple of `num_key_value_heads`");
    if (depth == 0 || depth % 2 != 0)
      fail(file, "`head_dim` must be even and above 0, not " + std::to_string(depth));
    epsilon = json.contains("rms_norm_eps") ? positiveIn(file, json, "rms_norm_eps") : 1e-6;
    isTied = json.value("tie_word_embeddings", false);
    rates = ratesOf(file, json, depth);
    addLastTokens(file, json, lastTokens);
  } catch (const Json::exception &error) {
    fail(file, std::string("it has a value of the wrong type: ") + error.what());
  }
  if (Path more = folder / "generation_config.json"; std::filesystem::exists(more))
    addLastTokens(more, readJson(more), lastTokens);
}

} // namespace llama
