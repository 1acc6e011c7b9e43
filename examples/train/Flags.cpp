//===- Flags.cpp - The command line ---------------------------------------===//
#include "Flags.h"

namespace train {

using namespace example;

const char *const usage = R"(usage: train [OPTIONS] [--] TEXT_FILE

  --steps N        the steps to take; 1000 by default
  --seed N         of the first weights and of the batches; 0
  --rate R         the learning rate; 0.002
  --warmup N       the model's first steps, over which the rate rises to that; 20
  --decay D        AdamW's weight decay; 0.1

  --from FILE      goes on from this checkpoint, which gives the model's sizes
  --output FILE    the checkpoint to write; model.safetensors
  --plot FILE      the plot of the loss; loss.svg
  --save-every N   the steps between checkpoints; 500

                                                  on a GPU   on the CPU
  --layers N       blocks of attention and MLP           4            2
  --heads N        of attention                          4            2
  --width N        a multiple of the heads             256           32
  --context N      the bytes in a row of a batch       256           32
  --batch N        the rows in a batch                  32            4
  --type TYPE      of products: bf16 or f32           bf16          f32

  --device DEVICE  cuda, cuda:N, interp or sim; by default a GPU, or else interp
  --arch ARCH      the target, such as sm_80; by default the device's
  --deterministic  gives the same bits on every run on a GPU too
)";

namespace {

std::map<std::string, Reader> readersOf(Flags &flags) {
  constexpr std::int64_t billion = 1'000'000'000;
  std::map<std::string, Reader> readers = {{"--steps", number(flags.steps, 0, billion)},
                                           {"--seed", number(flags.seed, 0, INT64_MAX)},
                                           {"--rate", number(flags.rate, 0, 1e30)},
                                           {"--warmup", number(flags.warmup, 0, billion)},
                                           {"--decay", number(flags.decay, 0, 1e30)},
                                           {"--from", name(flags.from)},
                                           {"--output", name(flags.output)},
                                           {"--plot", name(flags.plot)},
                                           {"--save-every", number(flags.saveEvery, 1, billion)},
                                           {"--batch", number(flags.batch, 1, 65536)},
                                           {"--type", oneOf(flags.type, {"f32", "bf16"})},
                                           {"--device", name(flags.device)},
                                           {"--arch", name(flags.arch)}};
  for (auto [key, member, most] : sizeFields)
    readers[std::string("--") + key] = number(flags.sizes.*member, 1, most);
  return readers;
}

} // namespace

Flags parse(const std::vector<std::string> &words) {
  Flags flags;
  Words files = parseOptions(words, readersOf(flags), {{"--deterministic", &flags.deterministic}});
  if (files.size() != 1)
    throw WrongUsage("name one text file");
  flags.text = files[0];
  return flags;
}

} // namespace train
