//===- Flags.cpp - The command line ---------------------------------------===//
#include "Flags.h"

#include <charconv>
#include <functional>
#include <map>
#include <sstream>

namespace train {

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

/// Takes an option's value, or throws a description of what it wants.
using Reader = std::function<void(const std::string &)>;

Reader text(std::string &into) {
  return [&into](const std::string &word) {
    if (word.empty())
      throw WrongUsage("a name");
    into = word;
  };
}

template <typename T>
Reader number(T &into, std::type_identity_t<T> least, std::type_identity_t<T> most) {
  return [&into, least, most](const std::string &word) {
    auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), into);
    if (error == std::errc() && !*end && into >= least && into <= most)
      return;
    std::ostringstream wanted;
    wanted << (std::is_integral_v<T> ? "a whole number" : "a number") << " from " << least << " to "
           << most;
    throw WrongUsage(wanted.str());
  };
}

std::map<std::string, Reader> readersOf(Flags &flags) {
  constexpr std::int64_t billion = 1'000'000'000;
  std::map<std::string, Reader> readers = {{"--steps", number(flags.steps, 0, billion)},
                                           {"--seed", number(flags.seed, 0, INT64_MAX)},
                                           {"--rate", number(flags.rate, 0, 1e30)},
                                           {"--warmup", number(flags.warmup, 0, billion)},
                                           {"--decay", number(flags.decay, 0, 1e30)},
                                           {"--from", text(flags.from)},
                                           {"--output", text(flags.output)},
                                           {"--plot", text(flags.plot)},
                                           {"--save-every", number(flags.saveEvery, 1, billion)},
                                           {"--batch", number(flags.batch, 1, 65536)},
                                           {"--type", text(flags.type)},
                                           {"--device", text(flags.device)},
                                           {"--arch", text(flags.arch)}};
  for (auto [name, member, most] : sizeFields)
    readers[std::string("--") + name] = number(flags.sizes.*member, 1, most);
  return readers;
}

} // namespace

Flags parse(const std::vector<std::string> &words) {
  Flags flags;
  const std::map<std::string, Reader> readers = readersOf(flags);
  std::vector<std::string> files;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      files.insert(files.end(), word + 1, words.end());
      break;
    }
    if (auto reader = readers.find(*word); reader != readers.end()) {
      if (++word == words.end())
        throw WrongUsage("`" + reader->first + "` needs a value");
      try {
        reader->second(*word);
      } catch (const WrongUsage &wanted) {
        throw WrongUsage("`" + reader->first + "` takes " + wanted.what() + ", not `" + *word +
                         "`");
      }
    } else if (*word == "--deterministic") {
      flags.deterministic = true;
    } else if (*word == "--help" || *word == "-h") {
      return {.help = true};
    } else if (word->starts_with("-")) {
      throw WrongUsage("unknown option `" + *word + "`");
    } else {
      files.push_back(*word);
    }
  }
  if (!flags.type.empty() && flags.type != "f32" && flags.type != "bf16")
    throw WrongUsage("`--type` takes f32 or bf16, not `" + flags.type + "`");
  if (files.size() != 1)
    throw WrongUsage("name one text file");
  flags.text = files[0];
  return flags;
}

} // namespace train
