//===- Checkpoint.cpp - Reads config.json and model.safetensors -----------===//
#include "Checkpoint.h"

#include <algorithm>
#include <bit>

namespace gpt2 {

Config::Config(const Path &file) {
  Json json = readJson(file);
  // The only choices that gpt2.tile implements, which are also the defaults.
  const Json choices = {{"model_type", "gpt2"},
                        {"activation_function", "gelu_new"},
                        {"scale_attn_weights", true},
                        {"scale_attn_by_inverse_layer_idx", false},
                        {"tie_word_embeddings", true}};
  for (const auto &[key, choice] : choices.items())
    if (json.value(key, choice) != choice)
      fail(file, "`" + key + "` must be " + choice.dump());

  auto size = [&](const std::string &key) {
    if (!json[key].is_number_unsigned() || json[key] < 1 || json[key] > 1'000'000)
      fail(file, "`" + key + "` must be a whole number from 1 to 1000000");
    return json[key].get<std::int64_t>();
  };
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

// The file holds the length of a JSON header, that header, and then the tensors.
Weights::Weights(Path path) : file(std::move(path)), stream(openFile(file)) {
  std::uint64_t size = std::filesystem::file_size(file), length = 0;
  if (!stream.read(reinterpret_cast<char *>(&length), sizeof(length)) ||
      length > size - sizeof(length))
    fail(file, "it is not a .safetensors file, or it stops short");
  std::string text(length, '\0');
  stream.read(text.data(), std::streamsize(length));
  header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    fail(file, "its header is damaged");
  dataStart = sizeof(length) + length;
  dataBytes = size - dataStart;
}

std::vector<float> Weights::read(const std::string &name, const Shape &shape) try {
  auto entry = header.find(header.contains(name) ? name : "transformer." + name);
  if (entry == header.end())
    fail(file, "it has no tensor `" + name + "`");
  if (auto found = entry->at("shape").get<Shape>(); found != shape)
    fail(file, "`" + name + "` has the shape " + Json(found).dump() +
                   ", where config.json asks for " + Json(shape).dump());
  std::string type = entry->at("dtype");
  if (type != "F32" && type != "F16" && type != "BF16")
    fail(file, "the elements of `" + name + "` must be F32, F16 or BF16");

  std::uint64_t count = 1;
  for (std::int64_t extent : shape)
    count *= extent;
  auto [begin, end] = entry->at("data_offsets").get<std::array<std::uint64_t, 2>>();
  if (begin > end || end - begin != count * (type == "F32" ? 4 : 2))
    fail(file, "the offsets of `" + name + "` do not match its shape");
  if (end > dataBytes)
    fail(file, "it stops short of the end of `" + name + "`");

  std::vector<float> values(count);
  std::vector<std::uint16_t> halves(type == "F32" ? 0 : count);
  void *into = halves.empty() ? static_cast<void *>(values.data()) : halves.data();
  stream.seekg(std::streamoff(dataStart + begin));
  if (!stream.read(static_cast<char *>(into), std::streamsize(end - begin)))
    fail(file, "reading `" + name + "` failed");
  std::ranges::transform(halves, values.begin(), [brain = type == "BF16"](std::uint16_t half) {
    return brain ? std::bit_cast<float>(std::uint32_t{half} << 16)
                 : float(std::bit_cast<_Float16>(half));
  });
  return values;
} catch (const Json::exception &) {
  fail(file, "its header's entry for `" + name + "` is damaged");
}

} // namespace gpt2
