//===- Depfile.cpp - The rule that tells a build what an output depends on -===//
#include "tools/tilec/Depfile.h"

#include "runtime/core/Message.h"

#include <filesystem>

namespace tilec::cli {
namespace {

namespace fs = std::filesystem;

/// Make looks for `=` and `;` before it takes off backslashes, so a function must produce them.
std::string forMake(char each, bool isTarget) {
  if (each == '=' || each == ';')
    return each == '=' ? "$(strip =)" : "$(strip \\;)";
  bool special = std::string_view(isTarget ? " #:*?[%" : " #:*?[|").find(each) != std::string::npos;
  return std::string(special, '\\') + each;
}

Expected<std::string> spell(const std::string &path, bool forNinja, bool isTarget) {
  // A backslash means something before some characters, and anywhere in one of Make's wildcards.
  std::string refused = forNinja ? "\n\r\t*;<>^`|" : "\n\r\t";
  if (path.find_first_of(" #$:=;*?[%|") != path.npos || path.ends_with('\\'))
    refused += '\\';
  std::size_t at = path.find_first_of(refused);
  // At the end of a name, these mean a target, an archive's member and a group of targets.
  if (at == path.npos && std::string_view(forNinja ? ":" : ")& ").find(path.back()) != path.npos)
    at = path.size() - 1;
  if (at != path.npos)
    return core::wrongArgument(
        forNinja ? "Ninja" : "Make", " cannot read `", path, "` in a depfile, because of its ",
        path[at] < ' ' ? "tab or line break" : "`" + path.substr(at, 1) + "`",
        "; rename it, or give paths from a folder below that character");
  std::string text;
  for (char each : path)
    text += each == '$' ? "$$"
            : forNinja  ? std::string(each == ' ' || each == '#', '\\') + each
                        : forMake(each, isTarget);
  return text;
}

} // namespace

Expected<std::string> depfileFor(const std::string &target, const std::vector<std::string> &sources,
                                 bool forNinja) {
  // A build knows its target only as it spelled it. One that spells it whole may read the rule in
  // another folder.
  Expected<std::string> rule = spell(target, forNinja, true);
  TILE_TRY(rule);
  *rule += ":";
  std::string emptyRules;
  for (const std::string &source : sources) {
    bool whole = fs::path(target).is_absolute() || source.starts_with('~');
    std::string path = whole ? fs::absolute(source).string() : source;
    Expected<std::string> needed = spell(path, forNinja, false);
    TILE_TRY(needed);
    *rule += " " + *needed;
    // Without a rule of its own, an import that has been deleted stops Make.
    if (!forNinja && &source != sources.data())
      emptyRules += *spell(path, forNinja, true) + ":\n";
  }
  return *rule + "\n" + emptyRules;
}

} // namespace tilec::cli
