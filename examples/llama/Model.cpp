//===- Model.cpp - Runs llama.tile ----------------------------------------===//
#include "Model.h"

#include "examples/common/Device.h"

#include <chrono>

// The text of llama.tile, which the build embeds.
extern const unsigned char llamaSource[];
extern const unsigned long llamaSourceSize;

namespace llama {
namespace {

tile::Module openModule(const Flags &flags) {
  std::string_view source(reinterpret_cast<const char *>(llamaSource), llamaSourceSize);
  return tile::Module::fromSource(source, {.arch = flags.arch}, "llama.tile").value();
}

bool isInterpreter(const tile::Device &device) { return device.name() == "interp"; }

tile::Type typeOf(const Flags &flags, const tile::Device &device) {
  if (flags.type.empty())
    return isInterpreter(device) ? tile::f32 : tile::Type{};
  return flags.type == "bf16" ? tile::bf16 : flags.type == "f16" ? tile::f16 : tile::f32;
}

/// Where each of a step's tensors of integers starts, in one array of them.
struct Layout {
  explicit Layout(const Capacity &most)
      : tokens(take(most.tokens)), positions(take(most.tokens)), slots(take(most.tokens)),
        starts(take(most.sequences + 1)), lengths(take(most.sequences)),
        requests(take(most.sequences)), pages(take(most.sequences * most.pagesEach)) {}

  /// Keeps each tensor on 16 bytes.
  std::int64_t take(std::int64_t count) { return std::exchange(size, size + (count + 3) / 4 * 4); }

  std::int64_t size = 0;
  std::int64_t tokens, positions, slots, starts, lengths, requests, pages;
};

/// What the pieces leave over is padding: sequences with no tokens, and tokens with no slot.
std::vector<int> pack(std::span<const Piece> pieces, const Capacity &capacity) {
  Layout at(capacity);
  std::vector<int> all(at.size);
  std::fill_n(&all[at.slots], capacity.tokens, -1);
  int row = 0, sequence = 0;
  for (const Piece &piece : pieces) {
    int position = piece.past;
    for (int token : piece.tokens) {
      all[at.tokens + row] = token;
      all[at.slots + row] = piece.pages[position / pageTokens] * pageTokens + position % pageTokens;
      all[at.positions + row++] = position++;
    }
    all[at.lengths + sequence] = position;
    all[at.requests + sequence] = piece.request;
    std::ranges::copy(piece.pages, &all[at.pages + sequence * capacity.pagesEach]);
    all[at.starts + ++sequence] = row;
  }
  std::fill_n(&all[at.starts + sequence], capacity.sequences + 1 - sequence, row);
  return all;
}

} // namespace

Model::Model(const Flags &flags, const Config &config, const tile::Device &device,
             Capacity capacity)
    : capacity(capacity), vocabulary(config.vocabulary),
      stream(tile::Stream::create(device).value()), module(openModule(flags)),
      inputs(tile::Array::create(device, tile::i32, {Layout(capacity).size}).value()) {
  Weights weights(flags.model, config, stream, module, typeOf(flags, device), flags.int4);
  arrays = std::move(weights.arrays);
  auto add = [&](const std::string &name, tile::Type type, const Shape &shape) {
    return arrays.emplace(name, tile::Array::create(device, type, shape).value()).first->second;
  };
  tile::Buffer rates = add("rates", tile::f32, {std::ssize(config.rates)}).buffer;
  rates.write(config.rates.data(), rates.bytes()).value();
  for (const char *name : {"keys", "values"})
    add(name, weights.type,
        {config.layers, capacity.pages, pageTokens, config.groups, config.depth});
  add("logits", tile::f32, {capacity.sequences, vocabulary});
  add("chosen", tile::i32, {capacity.sequences});

  // Below this, the division would overflow, and only the likeliest token has any weight.
  bool isGreedy = flags.temperature < 1e-20;
  std::int64_t candidates = isGreedy     ? 1
                            : flags.topK ? std::min(flags.topK, vocabulary)
                                         : vocabulary;
  scalars = {{"temperature", flags.temperature}, {"top_p", flags.topP}, {"seed", flags.seed}};
  parameters = {{"LAYERS", config.layers},    {"C", config.width},
                {"F", config.hidden},         {"H", config.heads},
                {"G", config.groups},         {"D", config.depth},
                {"EPS", config.epsilon},      {"TOP_K", candidates},
                {"PACK", flags.int4 ? 2 : 1}, {"BLOCKS", isInterpreter(device)}};
}

const tile::Graph &Model::graphFor(std::int64_t sequences, std::int64_t tokens) {
  if (auto found = graphs.find({sequences, tokens}); found != graphs.end())
    return found->second;
  std::map<std::string, tile::Value> named = scalars;
  for (auto [name, array] : arrays) {
    if (name == "logits" || name == "chosen")
      array.shape[0] = sequences;
    named[name] = tile::Tensor(array);
  }
  Layout at(capacity);
  auto view = [&](std::int64_t start, const Shape &shape) {
    return tile::Tensor(static_cast<int *>(inputs.data) + start, tile::i32, shape);
  };
  named.insert({{"tokens", view(at.tokens, {tokens})},
                {"positions", view(at.positions, {tokens})},
                {"slots", view(at.slots, {tokens})},
                {"starts", view(at.starts, {sequences + 1})},
                {"lengths", view(at.lengths, {sequences})},
                {"requests", view(at.requests, {sequences})},
                {"pages", view(at.pages, {sequences, capacity.pagesEach})}});

  parameters["DECODE"] = tokens == sequences;
  tile::Entry entry = module.entry("step", parameters).value();
  tile::Arguments arguments;
  for (const TileArgumentInfo &argument : entry.arguments())
    arguments.push_back(named[argument.name]); // Without `--int4`, the scales are left out.
  return graphs.emplace(std::pair(sequences, tokens), captureCall(stream, entry, arguments))
      .first->second;
}

std::vector<int> Model::step(std::span<const Piece> pieces) {
  std::int64_t sequences = std::ssize(pieces), tokens = 0;
  for (const Piece &piece : pieces)
    tokens += std::ssize(piece.tokens);
  bool decodes = tokens == sequences;
  // Each size must be compiled, so a step is padded to one of two. The interpreter compiles
  // nothing, and would pay for the padding in full.
  const tile::Graph &graph =
      isInterpreter(stream.device())
          ? graphFor(sequences, tokens)
          : graphFor(capacity.sequences, decodes ? capacity.sequences : capacity.tokens);

  auto start = std::chrono::steady_clock::now();
  inputs.buffer.write(pack(pieces, capacity).data(), inputs.buffer.bytes()).value();
  graph.launch(stream).value();
  std::vector<int> chosen(sequences);
  arrays.at("chosen").buffer.read(chosen.data(), sequences * sizeof(int)).value();
  std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  Timing &timing = decodes ? decoding : reading;
  timing = {timing.steps + 1, timing.tokens + tokens, timing.milliseconds + time.count()};
  return chosen;
}

void Model::appendLogits(std::size_t piece, std::vector<float> &to) const {
  std::size_t bytes = vocabulary * sizeof(float);
  to.resize(to.size() + vocabulary);
  arrays.at("logits").buffer.read(&to.end()[-vocabulary], bytes, piece * bytes).value();
}

} // namespace llama
