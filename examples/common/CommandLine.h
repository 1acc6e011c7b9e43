//===- CommandLine.h - Options, and how a program ends --------------------===//
#pragma once

#include <charconv>
#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

struct WrongUsage : std::runtime_error {
  using runtime_error::runtime_error;
};

using Words = std::vector<std::string>;

/// Takes an option's value, or throws a description of what it wants.
using Reader = std::function<void(const std::string &)>;

Reader text(std::string &into);
/// Any text that is not empty.
Reader name(std::string &into);
Reader oneOf(std::string &into, const Words &choices);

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

/// Gives the words that are not options. `--help` ends the program.
Words parseOptions(const Words &words, const std::map<std::string, Reader> &readers,
                   const std::map<std::string, bool *> &switches);

/// Gives the exit status of `body`, or else prints what it throws.
int runProgram(const char *program, const char *usage, const std::function<int()> &body);

} // namespace example
