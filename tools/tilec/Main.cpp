//===- Main.cpp - The compiler's command ----------------------------------===//
#include "tools/editor/server/Server.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"

#include <iostream>

using namespace tilec;

namespace {

int fail(std::string_view message) {
  bool located = message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
  std::cerr << (located ? "" : "tilec: error: ") << message << "\n";
  return 1;
}

Status perform(const cli::CommandLine &line) {
  switch (line.action) {
  case cli::CommandLine::Action::Compile:
    return cli::compile(line);
  case cli::CommandLine::Action::Explain:
    return cli::explain(line);
  case cli::CommandLine::Action::Run:
    return cli::run(line);
  case cli::CommandLine::Action::Tune:
    return cli::tune(line);
  case cli::CommandLine::Action::Bench:
    return cli::bench(line);
  case cli::CommandLine::Action::Lsp:
    return editor::serve(line.options);
  case cli::CommandLine::Action::Help:
    return cli::writeOutput("-", cli::usage);
  case cli::CommandLine::Action::Version:
    break;
  }
  return cli::writeOutput("-", std::string("tilec ") + tile_version() + "\n");
}

} // namespace

int main(int count, char **words) try {
  auto line = cli::parseCommandLine(std::vector<std::string>(words + 1, words + count));
  if (!line) {
    std::cerr << "tilec: error: " << line.error().message << "\nSee `tilec --help`.\n";
    return 2;
  }
  line->options.warn = [](void *, const char *message) { std::cerr << message << "\n"; };
  Status done = perform(*line);
  if (done)
    done = cli::flushStandardOutput();
  return done ? 0 : fail(done.error().message);
} catch (const std::bad_alloc &) {
  return fail("the host is out of memory");
} catch (const std::exception &error) {
  return fail(error.what());
}
