//===- Main.cpp - Answers prompts with a model of the Llama family --------===//
#include "Batcher.h"
#include "Chat.h"

#include "examples/common/Device.h"
#include "examples/common/Tokenizer.h"

#include <fstream>
#include <iostream>

namespace llama {
namespace {

std::vector<Request> makeRequests(const Flags &flags, const Config &config,
                                  const Tokenizer &tokenizer) {
  std::optional<Chat> chat = flags.raw ? std::nullopt : Chat::read(flags.model);
  if (flags.system && !chat)
    fail(flags.model, "the model has no chat template, so it takes no `--system`");
  std::optional<std::string> system;
  if (flags.system)
    system = tokenizer.quote(*flags.system);
  std::vector<Request> requests;
  for (const std::string &prompt : flags.prompts) {
    std::string which = "prompt " + std::to_string(requests.size() + 1);
    std::vector<int> tokens;
    try {
      tokens = chat ? tokenizer.encode(chat->ask(system, tokenizer.quote(prompt)))
                    : tokenizer.encodeWhole(prompt);
    } catch (const std::runtime_error &error) {
      throw std::runtime_error(which + ": " + error.what());
    }
    std::int64_t length = std::ssize(tokens);
    if (length == 0)
      throw std::runtime_error(which + " is empty");
    if (length > config.context)
      throw std::runtime_error(which + " has " + std::to_string(length) +
                               " tokens, and the model reads at most " +
                               std::to_string(config.context));
    requests.push_back(
        {.tokens = std::move(tokens),
         .promptLength = std::size_t(length),
         .mostTokens = std::size_t(std::min(length + flags.tokens, config.context + 1)),
         .hasEnded = flags.tokens == 0});
  }
  return requests;
}

/// Prints the answers in the order of their prompts, each as soon as those before it have ended.
class Printer {
public:
  Printer(const Flags &flags, const Config &config, const Tokenizer &tokenizer)
      : flags(flags), config(config), tokenizer(tokenizer) {}

  void catchUp(const std::vector<Request> &requests) {
    for (; current < requests.size(); ++current, shown = 0) {
      const Request &request = requests[current];
      if (shown == 0)
        begin(request);
      for (; shown < request.tokens.size(); ++shown)
        if (int token = request.tokens[shown]; flags.ids)
          std::cout << " " << token;
        else if (!config.lastTokens.contains(token))
          std::cout << tokenizer.decode(token);
      if (!request.hasEnded)
        break;
      end(request);
    }
    if (!std::cout.flush())
      throw std::runtime_error("the answers cannot be written");
  }

private:
  void begin(const Request &request) {
    shown = request.promptLength;
    if (flags.ids) {
      for (int token : std::span(request.tokens).first(shown))
        std::cout << token << " ";
      std::cout << "|";
    } else if (flags.prompts.size() > 1) {
      std::cout << (current > 0 ? "\n> " : "> ") << flags.prompts[current] << "\n";
    }
  }

  void end(const Request &request) const {
    std::cout << "\n";
    if (flags.tokens > 0 && !config.lastTokens.contains(request.tokens.back()))
      std::cerr << "Answer " << current + 1 << " was cut short by "
                << (std::ssize(request.tokens) > config.context ? "the model's context"
                                                                : "`--tokens`")
                << ".\n";
  }

  const Flags &flags;
  const Config &config;
  const Tokenizer &tokenizer;
  std::size_t current = 0, shown = 0;
};

void report(const char *kind, const Model::Timing &timing) {
  if (timing.steps > 0)
    std::cerr << kind << ": " << timing.tokens << " tokens in " << timing.steps << " steps, "
              << timing.milliseconds / double(timing.steps) << " ms a step\n";
}

void serve(const Flags &flags) {
  Config config(flags.model);
  Tokenizer tokenizer = Tokenizer::read(Path(flags.model) / "tokenizer.json", config.vocabulary);
  std::vector<Request> requests = makeRequests(flags, config, tokenizer);
  Printer printer(flags, config, tokenizer);
  if (flags.tokens == 0)
    return printer.catchUp(requests);

  Capacity capacity = capacityFor(requests, flags);
  tile::Device device = openDevice(flags.device);
  Model model(flags, config, device, capacity);
  bool keepsLogits = !flags.logits.empty();
  // Appending nothing tests the file, and leaves it as it was.
  if (keepsLogits && !std::ofstream(flags.logits, std::ios::app))
    fail(flags.logits, "it cannot be written");
  std::cerr << "Running on " << device.description() << ".\n";
  for (Batcher batcher(requests, capacity, config.lastTokens, keepsLogits); !batcher.isDone();) {
    batcher.step(model);
    printer.catchUp(requests);
  }

  if (flags.time) {
    report("Reading prompts", model.reading);
    report("Decoding", model.decoding);
  }
  if (keepsLogits) {
    std::ofstream file(flags.logits, std::ios::binary);
    for (const Request &request : requests)
      file.write(reinterpret_cast<const char *>(request.logits.data()),
                 std::streamsize(request.logits.size() * sizeof(float)));
    if (!file.flush())
      fail(flags.logits, "it cannot be written");
  }
}

} // namespace
} // namespace llama

int main(int count, char **words) {
  return example::runProgram("llama", llama::usage, [&] {
    llama::serve(llama::parse({words + 1, words + count}));
    return 0;
  });
}
