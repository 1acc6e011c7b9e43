//===- Flags.cpp - The command line ---------------------------------------===//
#include "Flags.h"

#include "examples/common/Files.h"

namespace llama {

using namespace example;

const char *const usage = R"(usage: llama --model FOLDER [OPTIONS] [--] PROMPT...

  --model FOLDER    holds config.json, tokenizer.json and the safetensors files
  --prompts FILE    more prompts, one on each line that is not empty
  --system TEXT     the chat's system message
  --raw             continues each prompt as it stands, with no chat template
  --tokens N        the most tokens in an answer; 256 by default

  --temperature T   0, the default, always takes the likeliest token
  --top-k N         draws from the N likeliest; by default from all
  --top-p P         and from the fewest of those that have this share of their weight; 1
  --seed N          of the draws; 0

  --batch N         the most prompts that run at once; 16
  --chunk N         the most tokens in a step, if that is more than the batch; 256
  --cache N         the tokens that the cache holds; by default enough for any batch
  --type TYPE       bf16, f16 or f32; by default the file's on a GPU, and f32 on the CPU
  --int4            keeps the layers' matrices in 4 bits
  --device DEVICE   cuda, cuda:N, interp or sim; by default a GPU, or else interp
  --arch ARCH       the target, such as sm_80; by default the device's

  --ids             prints a line of numbers for each prompt: its tokens, `|`, and the answer's
  --logits FILE     saves each new token's logits as a row of raw f32, prompt after prompt
  --time            prints the time that the steps took
)";

Flags parse(const Words &words) {
  constexpr std::int64_t billion = 1'000'000'000;
  Flags flags;
  Words files;
  flags.prompts =
      parseOptions(words,
                   {{"--model", name(flags.model)},
                    {"--prompts", [&](const std::string &file) { files.push_back(file); }},
                    {"--system", [&](const std::string &message) { flags.system = message; }},
                    {"--tokens", number(flags.tokens, 0, billion)},
                    {"--temperature", number(flags.temperature, 0, 1000)},
                    {"--top-k", number(flags.topK, 1, billion)},
                    {"--top-p", number(flags.topP, 0, 1)},
                    {"--seed", number(flags.seed, 0, INT64_MAX)},
                    {"--batch", number(flags.batch, 1, 4096)},
                    {"--chunk", number(flags.chunk, 1, 65536)},
                    {"--cache", number(flags.cache, 1, billion)},
                    {"--type", oneOf(flags.type, {"bf16", "f16", "f32"})},
                    {"--device", name(flags.device)},
                    {"--arch", name(flags.arch)},
                    {"--logits", name(flags.logits)}},
                   {{"--raw", &flags.raw},
                    {"--int4", &flags.int4},
                    {"--ids", &flags.ids},
                    {"--time", &flags.time}});
  for (const std::string &file : files) {
    std::istringstream lines(readText(file));
    for (std::string line; std::getline(lines, line);)
      if (!line.empty())
        flags.prompts.push_back(line);
  }
  if (flags.model.empty() || flags.prompts.empty())
    throw WrongUsage("give `--model`, and at least one prompt in quotes");
  if (flags.raw && flags.system)
    throw WrongUsage("`--system` is for a chat, and `--raw` has none");
  if (flags.temperature == 0 && (flags.topK > 1 || flags.topP < 1))
    throw WrongUsage("`--top-k` and `--top-p` need a `--temperature` above 0");
  return flags;
}

} // namespace llama
