//===- Weights.cpp - Puts Hugging Face's tensors on a device --------------===//
#include "Weights.h"

namespace llama {
namespace {

/// The weights that share a scale, as in llama.tile.
constexpr std::int64_t group = 32;

/// An argument that holds, for each layer, some of its tensors one after another.
struct Stack {
  std::string argument;
  std::vector<std::pair<std::string, Shape>> parts;

  /// Of one layer.
  Shape shape() const {
    Shape joined = parts[0].second;
    for (std::size_t i = 1; i < parts.size(); ++i)
      joined[0] += parts[i].second[0];
    return joined;
  }
};

std::vector<Stack> stacksOf(const Config &config) {
  std::int64_t width = config.width, queries = config.heads * config.depth,
               keys = config.groups * config.depth;
  return {{"norm1", {{"input_layernorm", {width}}}},
          {"norm2", {{"post_attention_layernorm", {width}}}},
          {"qkv",
           {{"self_attn.q_proj", {queries, width}},
            {"self_attn.k_proj", {keys, width}},
            {"self_attn.v_proj", {keys, width}}}},
          {"mix", {{"self_attn.o_proj", {width, queries}}}},
          {"gate", {{"mlp.gate_proj", {config.hidden, width}}}},
          {"up", {{"mlp.up_proj", {config.hidden, width}}}},
          {"down", {{"mlp.down_proj", {width, config.hidden}}}}};
}

std::string nameOf(std::int64_t layer, const std::string &part) {
  return "model.layers." + std::to_string(layer) + "." + part + ".weight";
}

std::size_t bytesOf(const Shape &shape, tile::Type type) {
  return shape[0] * (shape.size() > 1 ? shape[1] : 1) * (type.bits / 8);
}

/// One of the pieces of this shape that `array` is made of.
tile::Tensor pieceOf(const tile::Array &array, std::int64_t index, const Shape &shape) {
  return {static_cast<char *>(array.data) + index * bytesOf(shape, array.type), array.type, shape};
}

/// Refuses what cannot be loaded, before anything is.
void check(const Path &folder, const tile::Safetensors &file, const std::string &name,
           const Shape &shape) {
  requireShape(folder, file, name, shape);
  tile::Type type = file.describe(name).value().type;
  // Narrower floats, or integers, would come with scales.
  if (type.code != TILE_TYPE_FLOAT && type.code != TILE_TYPE_BFLOAT)
    fail(folder, "`" + name + "` is quantised; give `--int4` the plain weights");
}

} // namespace

Weights::Weights(const Path &folder, const Config &config, const tile::Stream &stream,
                 const tile::Module &module, tile::Type wanted, bool int4) {
  const tile::Safetensors file = tile::Safetensors::open(folder).value();
  const std::string embed = "model.embed_tokens.weight", norm = "model.norm.weight",
                    head = config.isTied ? embed : "lm_head.weight";
  for (const std::string &name : {embed, head})
    check(folder, file, name, {config.vocabulary, config.width});
  check(folder, file, norm, {config.width});
  const std::vector<Stack> stacks = stacksOf(config);
  for (const Stack &stack : stacks)
    for (const auto &[part, shape] : stack.parts) {
      for (std::int64_t layer = 0; layer < config.layers; ++layer)
        check(folder, file, nameOf(layer, part), shape);
      if (int4 && shape.size() == 2 && shape[1] % group != 0)
        fail(folder, "`--int4` needs rows of a multiple of " + std::to_string(group) +
                         " weights, and `" + part + "` has " + std::to_string(shape[1]));
    }

  type = wanted.bits ? wanted : file.describe(embed).value().type;
  const tile::Device &device = stream.device();
  arrays.emplace("embed", file.load(device, embed, type).value());
  arrays.emplace("head",
                 config.isTied ? arrays.at("embed") : file.load(device, head, type).value());
  Shape &headShape = arrays.at("head").shape;
  headShape.insert(headShape.begin(), 1); // `linear` takes a stack.
  arrays.emplace("norm", file.load(device, norm, type).value());

  auto addStacked = [&](const std::string &name, tile::Type elements, Shape shape) {
    shape.insert(shape.begin(), config.layers);
    return arrays.emplace(name, tile::Array::create(device, elements, shape).value()).first->second;
  };
  auto load = [&](const Stack &stack, std::int64_t layer, const tile::Array &into, std::size_t at) {
    for (const auto &[part, shape] : stack.parts) {
      file.loadInto(into.buffer, at, nameOf(layer, part), type).value();
      at += bytesOf(shape, type);
    }
  };
  const tile::Entry quantise = module.entry("quantise").value();
  for (const Stack &stack : stacks) {
    Shape shape = stack.shape();
    if (!int4 || shape.size() == 1) {
      tile::Array all = addStacked(stack.argument, type, shape);
      for (std::int64_t layer = 0; layer < config.layers; ++layer)
        load(stack, layer, all, layer * bytesOf(shape, type));
      continue;
    }
    // Only one layer's matrix is ever on the device in full.
    tile::Array plain = tile::Array::create(device, type, shape).value();
    tile::Array codes = addStacked(stack.argument, tile::u8, {shape[0], shape[1] / 2});
    tile::Array scales = addStacked(stack.argument + "_scales", type, {shape[0], shape[1] / group});
    std::int64_t groups = shape[0] * shape[1] / group;
    for (std::int64_t layer = 0; layer < config.layers; ++layer) {
      load(stack, layer, plain, 0);
      quantise(stream, pieceOf(plain, 0, {groups, group}),
               pieceOf(codes, layer, {groups, group / 2}), pieceOf(scales, layer, {groups}))
          .value();
    }
    stream.wait().value();
  }
}

} // namespace llama
