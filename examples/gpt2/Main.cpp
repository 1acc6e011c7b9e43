//===- Main.cpp - Continues a text with GPT-2 -----------------------------===//
#include "Model.h"

#include "examples/common/CommandLine.h"
#include "examples/common/Device.h"

#include <chrono>
#include <fstream>
#include <iostream>

namespace gpt2 {
namespace {

constexpr const char *usage = R"(usage: gpt2 --model FOLDER [OPTIONS] [--] PROMPT

  --model FOLDER   holds config.json, model.safetensors, vocab.json and merges.txt
  --tokens N       the most tokens to add; 20 by default
  --type TYPE      of the weights and the cache: f32, the default, or bf16
  --device DEVICE  cuda, cuda:N, interp or sim; by default a GPU, or else interp
  --arch ARCH      the target, such as sm_80; by default the device's
  --ids            prints the tokens' numbers instead of their text
  --logits FILE    saves each step's logits, as rows of raw f32
  --time           prints the milliseconds that a new token takes
)";

struct Flags {
  std::string model, type = "f32", device = "auto", arch, logits, prompt;
  std::size_t tokens = 20;
  bool ids = false, time = false;
};

Flags parse(const Words &words) {
  Flags flags;
  Words prompts = parseOptions(words,
                               {{"--model", name(flags.model)},
                                {"--tokens", number(flags.tokens, 0, SIZE_MAX)},
                                {"--type", oneOf(flags.type, {"f32", "bf16"})},
                                {"--device", name(flags.device)},
                                {"--arch", text(flags.arch)},
                                {"--logits", text(flags.logits)}},
                               {{"--ids", &flags.ids}, {"--time", &flags.time}});
  if (flags.model.empty() || prompts.size() != 1)
    throw WrongUsage("give `--model`, and one prompt in quotes");
  flags.prompt = prompts[0];
  return flags;
}

void generate(const Flags &flags) {
  Path folder = flags.model;
  Config config(folder / "config.json");
  Tokenizer tokenizer = readTokenizer(folder, config.vocabulary);
  std::vector<int> prompt = tokenizer.encodeWhole(flags.prompt);
  std::size_t context = config.context;
  if (prompt.empty())
    throw std::runtime_error("the prompt is empty; `<|endoftext|>` starts a text from nothing");
  if (prompt.size() > context)
    throw std::runtime_error("the prompt has " + std::to_string(prompt.size()) +
                             " tokens, and the model reads at most " + std::to_string(context));
  auto show = [&](int token) {
    std::cout << (flags.ids ? std::to_string(token) + " " : tokenizer.decode(token)) << std::flush;
  };
  if (flags.tokens == 0) {
    std::ranges::for_each(prompt, show);
    std::cout << "\n";
    return;
  }

  Weights weights(folder / "model.safetensors");
  tile::Device device = openDevice(flags.device);
  Model model(config, weights, device, flags.type == "f32" ? tile::f32 : tile::bf16,
              {.arch = flags.arch});
  std::ofstream logits;
  if (!flags.logits.empty())
    logits.open(flags.logits, std::ios::binary);
  auto step = [&] {
    int token = model.step();
    if (!flags.logits.empty()) {
      std::vector<float> row = model.logits();
      if (!logits.write(reinterpret_cast<char *>(row.data()), row.size() * sizeof(float)).flush())
        fail(flags.logits, "it cannot be written");
    }
    show(token);
    return token;
  };

  std::cerr << "Running on " << device.description() << ".\n";
  model.start(prompt);
  show(prompt[0]);
  for (std::size_t i = 1; i < prompt.size(); ++i)
    step();
  std::size_t room = context + 1 - prompt.size(), made = 0;
  auto start = std::chrono::steady_clock::now();
  for (bool ended = false; !ended && made < std::min(flags.tokens, room); ++made)
    ended = step() == config.lastToken;
  std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << "\n";
  if (made == room && room < flags.tokens)
    std::cerr << "Stopped: the model reads at most " << context << " tokens.\n";
  if (flags.time)
    std::cerr << time.count() / made << " ms a token, over " << made << " tokens\n";
}

} // namespace
} // namespace gpt2

int main(int count, char **words) {
  return example::runProgram("gpt2", gpt2::usage, [&] {
    gpt2::generate(gpt2::parse({words + 1, words + count}));
    return 0;
  });
}
