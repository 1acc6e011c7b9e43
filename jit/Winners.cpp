//===- Winners.cpp - What tuning has found --------------------------------===//
//
// An entry is text: the format, the key for whoever is curious, and the winner.
//
//   Tile tuning, format 1
//   entry matmul ...
//   -D BM=64
//   --hint warps=8
//
//===----------------------------------------------------------------------===//
#include "jit/Winners.h"

#include "runtime/core/Message.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::jit {
namespace {

using core::concat;

/// Each format has entries of its own, so releases that share a folder leave each other's alone.
constexpr std::string_view format = "Tile tuning, format 1\n";

std::optional<core::Candidate> parse(llvm::StringRef text) {
  core::Candidate winner;
  for (llvm::StringRef line : llvm::split(text.rtrim(), '\n')) {
    auto [flag, setting] = line.split(' ');
    auto [name, spelling] = setting.split('=');
    std::optional<manifest::Value> value = manifest::parseValue(spelling);
    if (flag == "-D" && value)
      winner.definitions[name.str()] = *value;
    else if (flag != "--hint" || !llvm::to_integer(spelling, winner.hints[name.str()]))
      return std::nullopt;
  }
  return winner;
}

} // namespace

std::optional<core::Candidate> Winners::find(const std::string &key) {
  std::lock_guard lock(mutex);
  if (constexpr std::size_t most = 4096; known.size() % most == most - 1)
    std::erase_if(known, [](const auto &each) { return !each.second; });
  auto [place, isNew] = known.try_emplace(key);
  std::string head = concat(format, key);
  if (auto text = isNew ? store.find(head) : std::nullopt; text && text->starts_with(head))
    place->second = parse(text->substr(head.size())).value_or(core::Candidate());
  return place->second;
}

void Winners::keep(const std::string &key, const core::Candidate &winner) {
  std::string head = concat(format, key), text = head;
  for (const auto &[name, value] : winner.definitions)
    text += concat("-D ", name, "=", manifest::spell(value), "\n");
  for (const auto &[name, value] : winner.hints)
    text += concat("--hint ", name, "=", value, "\n");
  std::lock_guard lock(mutex);
  store.keep(head, text);
  known[key] = winner;
  ++changes;
}

} // namespace tilec::jit
