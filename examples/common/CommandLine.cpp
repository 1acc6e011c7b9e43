//===- CommandLine.cpp - Options, and how a program ends ------------------===//
#include "CommandLine.h"

#include <algorithm>
#include <iostream>

namespace example {
namespace {

struct HelpWanted : std::exception {};

} // namespace

Reader text(std::string &into) {
  return [&into](const std::string &word) { into = word; };
}

Reader name(std::string &into) {
  return [&into](const std::string &word) {
    if (word.empty())
      throw WrongUsage("a name");
    into = word;
  };
}

Reader oneOf(std::string &into, const Words &choices) {
  std::string wanted;
  for (const std::string &choice : choices)
    wanted += (wanted.empty() ? "" : &choice == &choices.back() ? " or " : ", ") + choice;
  return [&into, choices, wanted](const std::string &word) {
    if (std::ranges::count(choices, word) == 0)
      throw WrongUsage(wanted);
    into = word;
  };
}

Words parseOptions(const Words &words, const std::map<std::string, Reader> &readers,
                   const std::map<std::string, bool *> &switches) {
  Words rest;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      rest.insert(rest.end(), word + 1, words.end());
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
    } else if (switches.contains(*word)) {
      *switches.at(*word) = true;
    } else if (*word == "--help" || *word == "-h") {
      throw HelpWanted();
    } else if (word->starts_with("--")) {
      throw WrongUsage("unknown option `" + *word + "`");
    } else {
      rest.push_back(*word);
    }
  }
  return rest;
}

int runProgram(const char *program, const char *usage, const std::function<int()> &body) try {
  return body();
} catch (const HelpWanted &) {
  std::cout << usage;
  return 0;
} catch (const WrongUsage &error) {
  std::cerr << program << ": " << error.what() << "\n" << usage;
  return 2;
} catch (const std::bad_alloc &) {
  std::cerr << program << ": there is not enough memory for this text and these sizes\n";
  return 1;
} catch (const std::exception &error) {
  std::cerr << program << ": " << error.what() << "\n";
  return 1;
}

} // namespace example
