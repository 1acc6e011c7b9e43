//===- ModuleFile.cpp - The sections of a .ptx module ---------------------===//
#include "manifest/Manifest.h"

#include "manifest/Compression.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace tilec::manifest {
namespace {

constexpr std::string_view versionMark = "// Tile module, format ";
constexpr std::string_view endMark = "// End of the Tile manifest";
constexpr int withFuncs = 2, withTargets = 3, withFallbacks = 4, compressed = 5;
constexpr std::string_view variantMark = "// Tile variant ";

/// Removes the first line from `text` and returns it, without its LF or CRLF.
std::string_view takeLine(std::string_view &text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line.substr(0, line.size() - line.ends_with('\r'));
}

/// An editor may have put a byte-order mark in front.
std::string_view withoutMark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

Error damaged(const std::string &why) {
  return {ErrorCode::Program, "the module is damaged: " + why};
}

Expected<int> versionIn(std::string_view line) {
  if (!isModule(line))
    return Error{ErrorCode::Program, "this is not a module that `tilec` wrote: it does not start "
                                     "with `// Tile module`"};
  line = withoutMark(line).substr(versionMark.size());
  int version = 0;
  std::from_chars(line.data(), line.data() + line.size(), version);
  if (version < 1)
    return damaged("its first line has no format number");
  if (version > formatVersion)
    return Error{ErrorCode::Program, "the module has format " + std::to_string(version) +
                                         ", but this release of Tile reads formats up to " +
                                         std::to_string(formatVersion) +
                                         ": use a newer release, or compile the source again"};
  return version;
}

std::string firstLine(int version) {
  return std::string(versionMark) + std::to_string(version) + "\n";
}

int oldestFormatFor(const Manifest &manifest) {
  int version = 1;
  for (const Entry &entry : manifest.entries) {
    version = std::max(version, isFunc(entry.signature) ? withFuncs : 1);
    for (const PlannedKernel &kernel : entry.kernels)
      if (kernel.variants.back().facts.narrow)
        version = withFallbacks;
  }
  return version;
}

} // namespace

std::string Module::ptxOf(const Kernel &variant) const {
  return preamble + std::string(gaps.at(variant.symbol), '\n') + texts.at(variant.symbol);
}

std::vector<const Kernel *> Entry::allVariants() const {
  std::vector<const Kernel *> all;
  all.reserve(variants.size());
  for (const Kernel &variant : variants)
    all.push_back(&variant);
  for (const PlannedKernel &kernel : kernels)
    for (const Kernel &variant : kernel.variants)
      all.push_back(&variant);
  return all;
}

std::string writeModule(const Module &module) {
  std::string file = firstLine(oldestFormatFor(module.manifest));
  std::string json = toJson(module.manifest);
  for (std::string_view rest = json; !rest.empty();)
    file.append("// ").append(takeLine(rest)).append("\n");
  file.append(endMark).append("\n\n").append(module.preamble);
  std::set<std::string> written;
  for (const Entry &entry : module.manifest.entries)
    for (const Kernel *variant : entry.allVariants()) {
      if (!written.insert(variant->symbol).second)
        continue;
      file.append("\n").append(variantMark).append(variant->symbol).append("\n");
      file.append(module.texts.at(variant->symbol));
    }
  return file;
}

bool isModule(std::string_view text) { return withoutMark(text).starts_with(versionMark); }

std::string joinModules(std::span<const std::string> targets) {
  std::string file = firstLine(withTargets);
  for (const std::string &target : targets)
    file.append(target).append("\n");
  return file;
}

std::string compressModule(std::string_view file) { return firstLine(compressed) + compress(file); }

/// One target's part, which follows `linesBefore` lines of the file.
static Expected<Module> readPart(std::string_view text, std::size_t linesBefore) {
  TILE_TRY(versionIn(takeLine(text)));
  std::size_t lines = linesBefore + 2;
  std::string json;
  for (std::string_view line; (line = takeLine(text)) != endMark; ++lines) {
    if (!line.starts_with("//"))
      return damaged("its manifest stops short at line " + std::to_string(lines));
    json.append(line.substr(2)).append("\n");
  }
  Expected<Manifest> manifest = fromJson(json);
  if (!manifest)
    return damaged(manifest.error().message);

  Module module{std::move(*manifest), std::string(lines, '\n'), {}};
  std::size_t preambleLines = lines;
  for (std::string *section = &module.preamble; !text.empty(); ++lines) {
    std::string_view line = takeLine(text);
    if (line.starts_with(variantMark)) {
      std::string symbol(line.substr(variantMark.size()));
      section = &(module.texts[symbol] = "");
      module.gaps[symbol] = lines - preambleLines;
    }
    preambleLines += section == &module.preamble;
    section->append(line).append("\n");
  }
  for (const Entry &entry : module.manifest.entries)
    for (const Kernel *variant : entry.allVariants())
      if (!module.texts.contains(variant->symbol))
        return damaged("it lacks the code of `" + variant->symbol + "`");
  return module;
}

Expected<std::vector<Module>> readModules(std::string_view text) {
  if (text.size() > maxModuleSize)
    return Error{ErrorCode::Program,
                 "a module may have at most " + std::to_string(maxModuleSize >> 20) + " MiB"};
  std::string_view rest = text;
  Expected<int> version = versionIn(takeLine(rest));
  TILE_TRY(version);
  std::optional<std::string> expanded;
  if (*version == compressed) {
    expanded = expand(rest, maxModuleSize);
    if (!expanded)
      return damaged("it cannot be decompressed");
    text = rest = *expanded;
    version = versionIn(takeLine(rest));
    TILE_TRY(version);
  }
  bool isJoined = *version == withTargets;
  text = isJoined ? rest : text;
  std::vector<Module> modules;
  for (std::size_t lines = isJoined; modules.empty() || !text.empty();) {
    std::size_t next = isJoined ? text.find("\n" + std::string(versionMark)) : text.npos;
    std::string_view part = text.substr(0, next == text.npos ? next : next + 1);
    text.remove_prefix(part.size());
    Expected<Module> module = readPart(part, lines);
    TILE_TRY(module);
    lines += std::ranges::count(part, '\n');
    modules.push_back(std::move(*module));
    constexpr std::size_t mostTargets = 64;
    if (modules.size() > mostTargets)
      return damaged("it has too many targets");
    // Arguments are checked against the first.
    if (!std::ranges::equal(modules.front().manifest.entries, modules.back().manifest.entries, {},
                            &Entry::signature, &Entry::signature) &&
        modules.size() > 1)
      return damaged("its targets have different entries");
  }
  return modules;
}

} // namespace tilec::manifest
