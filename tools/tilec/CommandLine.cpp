//===- CommandLine.cpp - What the user asked tilec to do ------------------===//
#include "tools/tilec/CommandLine.h"

#include "api/Dlpack.h"
#include "runtime/core/Message.h"

#include <algorithm>
#include <charconv>

namespace tilec::cli {

const char *const usage = R"(usage: tilec FILE [-o OUT] [--header OUT] [--emit STAGE] [OPTIONS]
       tilec explain FILE [--json] [--no-ptxas] [OPTIONS] [ARG=VALUE...]
       tilec run FILE [--device DEVICE] [OPTIONS] ARG=VALUE... [--save ARG=FILE]...
       tilec tune FILE [--device DEVICE] [OPTIONS] ARG=VALUE...
       tilec bench FILE [--device DEVICE] [OPTIONS] ARG=VALUE...
       tilec lsp [-I FOLDER]... [-D NAME=VALUE]...

Compiling needs no GPU:
  -o OUT             where to write; the default, `-`, is standard output
  --emit STAGE       ast, tile, terms, groups, schedules, fused, sm, scheduled, nvvm, llvm
                     or ptx (the default)
  --header OUT       a C++ header that embeds the module, with a function for each entry
  --depfile OUT      a Make rule that names the source and its imports
  --depfile-format F make (the default), or ninja for Ninja and CMake
  --like ARG=VALUE   makes a func's plan and the fast variant suit this argument: FILE.npy,
                     zeros:4x64 and so on

Explaining lists the kernels that each func becomes and what goes through memory, gives each
kernel's warps, shared memory, registers and occupancy, and warns of each slow path. Given the
values of a run, it describes only the kernels which that call launches:
  --json             the same, as JSON
  --no-ptxas         gives a bound on registers, rather than run the `ptxas` on the PATH

Running takes a .tile file, or a .ptx that tilec wrote:
  ARG=VALUE          a number, true, false, FILE.npy, FILE.npz:NAME, FILE.safetensors:NAME,
                     or randn:4x64, rand:..., zeros:..., ones:...
  --device DEVICE    auto (the GPU, or else the simulator), cuda, cuda:N, sim or interp
  --save ARG=FILE    writes a written argument, or a func's `result` (`result0`, `result1`, ...),
                     as .npy, .npz or .safetensors; without it, each is summarised
  --counters         prints what the simulator counted

Tuning takes the same values and device. It times what `@tune` lists, or else a func's best few
schedules, and later calls on that model of GPU, at about those sizes, use the fastest.

Benchmarking takes them too, and gives the time, TFLOP/s, GB/s and the place on the roofline.

An editor starts `tilec lsp`, a language server, for errors as you type and types on hover.

Options:
  --entry NAME       an entry of the file; compiling and explaining take several
  -D NAME=VALUE      sets a compile-time parameter or a dimension
  --hint NAME=VALUE  sets warps, stages, cluster, schedule or schedule_K
  --schedule N       --hint schedule=N: each step of a func takes the schedule of rank N,
                     where 0 is the cheapest
  --arch ARCH        sm_90a, sm_80, sm_86, sm_87, sm_89, sm_100 or sm_120; by default
                     sm_90a, or for `run` what suits the device; a module may have several
  --precise          forbids the hardware's approximate functions
  --grad             adds NAME_forward and NAME_backward for each func
  --wrt NAME         with --grad: an argument that gets a gradient; by default, all do
  --deterministic    forbids a gradient to add floats atomically
  -I FOLDER          where to look for imports
  --debug            refuses a module whose asserts are not checked
  --help, --version

TILE_CACHE_DIR holds compiled code and what tuning found: by default ~/.cache/tile, and if it is
empty, nowhere.
)";

namespace {

using core::wrongArgument;
using Action = CommandLine::Action;

Expected<std::pair<std::string, std::string>> split(const std::string &text) {
  std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
    return wrongArgument("expected NAME=VALUE, but found `", text, "`");
  return std::pair(text.substr(0, equals), text.substr(equals + 1));
}

Status assign(Assignments &assignments, const std::string &text) {
  auto pair = split(text);
  TILE_TRY(pair);
  if (!assignments.insert(*pair).second)
    return wrongArgument("`", pair->first, "` is given twice");
  return {};
}

Status set(tile::Settings &settings, const std::string &text) {
  auto pair = split(text);
  TILE_TRY(pair);
  std::optional<tile::Value> value = parseValue(pair->second);
  if (!value)
    return wrongArgument("`", pair->second, "` in `", text,
                         "` is not a number, `true`, `false`, `None` or an element type");
  settings[pair->first] = *value;
  return {};
}

Status append(std::string &list, const std::string &item) {
  if (("," + list + ",").find("," + item + ",") == std::string::npos)
    list += (list.empty() ? "" : ",") + item;
  return {};
}

Status choose(std::string &choice, const std::string &text, const char *what,
              const std::vector<std::string_view> &choices) {
  if (std::ranges::find(choices, text) == choices.end())
    return wrongArgument("there is no ", what, " `", text, "`; there are ", core::listOf(choices));
  choice = text;
  return {};
}

Status store(auto &field, const auto &value) {
  field = value;
  return {};
}

const std::map<Action, std::string> commands{{Action::Explain, "explain"},
                                             {Action::Run, "run"},
                                             {Action::Tune, "tune"},
                                             {Action::Bench, "bench"},
                                             {Action::Lsp, "lsp"}};

/// What a flag takes. Unless that is `Many`, it may not be given two values, as one would be lost.
enum Takes { Nothing, One, OneForEachName, Many };

struct Flag {
  std::string_view name;
  Takes takes;
  std::vector<Action> only; ///< Empty for every command.
  Status (*apply)(CommandLine &line, const std::string &value);
};

const Flag flags[] = {
    {"-o",
     One,
     {Action::Compile},
     [](auto &line, auto &value) { return store(line.output, value); }},
    {"--emit",
     One,
     {Action::Compile},
     [](auto &line, auto &value) {
       return choose(line.stage, value, "stage",
                     {"ast", "tile", "terms", "groups", "schedules", "fused", "sm", "scheduled",
                      "nvvm", "llvm", "ptx"});
     }},
    {"--header",
     One,
     {Action::Compile},
     [](auto &line, auto &value) { return store(line.header, value); }},
    {"--depfile",
     One,
     {Action::Compile},
     [](auto &line, auto &value) { return store(line.depfile, value); }},
    {"--depfile-format",
     One,
     {Action::Compile},
     [](auto &line, auto &value) {
       return choose(line.depfileFormat, value, "format", {"make", "ninja"});
     }},
    {"--like",
     Many,
     {Action::Compile, Action::Explain},
     [](auto &line, auto &value) { return assign(line.arguments, value); }},
    {"--json",
     Nothing,
     {Action::Explain},
     [](auto &line, auto &) { return store(line.json, true); }},
    {"--no-ptxas",
     Nothing,
     {Action::Explain},
     [](auto &line, auto &) { return store(line.usesPtxas, false); }},
    {"--device",
     One,
     {Action::Run, Action::Tune, Action::Bench},
     [](auto &line, auto &value) {
       return value.starts_with("cuda:")
                  ? store(line.device, value)
                  : choose(line.device, value, "device", {"auto", "cuda", "sim", "interp"});
     }},
    {"--save",
     Many,
     {Action::Run},
     [](auto &line, auto &value) { return assign(line.saves, value); }},
    {"--counters",
     Nothing,
     {Action::Run},
     [](auto &line, auto &) { return store(line.counters, true); }},
    {"--entry", Many, {}, [](auto &line, auto &value) { return append(line.entry, value); }},
    {"--arch", Many, {}, [](auto &line, auto &value) { return append(line.options.arch, value); }},
    {"-D",
     OneForEachName,
     {},
     [](auto &line, auto &value) { return set(line.options.definitions, value); }},
    {"--hint",
     OneForEachName,
     {},
     [](auto &line, auto &value) { return set(line.options.hints, value); }},
    {"--schedule",
     One,
     {},
     [](auto &line, auto &value) { return set(line.options.hints, "schedule=" + value); }},
    {"--precise",
     Nothing,
     {},
     [](auto &line, auto &) { return store(line.options.precise, true); }},
    {"--grad", Nothing, {}, [](auto &line, auto &) { return store(line.options.grad, 1); }},
    {"--wrt",
     Many,
     {},
     [](auto &line, auto &value) { return store(line.options.wrt.emplace_back(), value); }},
    {"--deterministic",
     Nothing,
     {},
     [](auto &line, auto &) { return store(line.options.deterministic, true); }},
    {"-I",
     Many,
     {},
     [](auto &line, auto &value) {
       return store(line.options.includeFolders.emplace_back(), value);
     }},
    {"--debug", Nothing, {}, [](auto &line, auto &) { return store(line.options.debug, true); }},
};

/// Takes one flag, and its value, from the front of `words`: `-D X=1`, `-DX=1` or `--emit=sm`.
Status takeFlag(CommandLine &line, std::span<const std::string> &words, Assignments &given) {
  const std::string &word = words.front();
  words = words.subspan(1);
  bool isLong = word.starts_with("--");
  std::string name = word.substr(0, isLong ? word.find('=') : 2);
  const Flag *flag = std::ranges::find(flags, name, &Flag::name);
  if (flag == std::end(flags))
    return wrongArgument("there is no option `", word, "`");
  if (line.action == Action::Lsp
          ? name != "-I" && name != "-D"
          : !flag->only.empty() && std::ranges::count(flag->only, line.action) == 0) {
    if (line.action != Action::Compile)
      return wrongArgument("`", name, "` is not for `tilec ", commands.at(line.action), "`");
    std::string takers;
    for (Action action : flag->only)
      takers += core::concat(takers.empty()                ? ""
                             : action == flag->only.back() ? " and "
                                                           : ", ",
                             "`tilec ", commands.at(action), "`");
    return wrongArgument("`", name, "` is only for ", takers);
  }

  std::string value = name == word ? "" : word.substr(name.size() + isLong);
  if (name == word && flag->takes != Nothing && !words.empty()) {
    value = words.front();
    words = words.subspan(1);
  }
  if (flag->takes == Nothing ? name != word : value.empty())
    return wrongArgument("`", name,
                         flag->takes == Nothing ? "` takes no value" : "` needs a value");
  if (flag->takes == OneForEachName)
    name += " " + value.substr(0, value.find('='));
  if (const std::string &first = given.emplace(name, value).first->second;
      flag->takes != Many && first != value)
    return wrongArgument("`", name, "` is given twice, as `", first, "` and `", value,
                         "`; keep one");
  return flag->apply(line, value);
}

} // namespace

Expected<CommandLine> parseCommandLine(std::span<const std::string> words) {
  CommandLine line;
  Assignments given;
  for (const auto &[action, name] : commands)
    if (!words.empty() && words.front() == name)
      line.action = action;
  if (line.action != Action::Compile)
    words = words.subspan(1);
  while (!words.empty()) {
    const std::string &word = words.front();
    if (word == "--help" || word == "-h" || word == "--version")
      return CommandLine{word == "--version" ? Action::Version : Action::Help};
    if (word.starts_with('-')) {
      TILE_TRY(takeFlag(line, words, given));
      continue;
    }
    if (line.action == Action::Lsp)
      return wrongArgument("`tilec lsp` takes no file, such as `", word,
                           "`; the editor sends those");
    if (line.file.empty())
      line.file = word;
    else if (line.action != Action::Compile) {
      TILE_TRY(assign(line.arguments, word));
      line.namesCall = true;
    } else
      return wrongArgument("expected one file, but found `", line.file, "` and `", word, "`");
    words = words.subspan(1);
  }
  if (given.contains("--schedule") && given.contains("--hint schedule"))
    return wrongArgument("`--schedule` and `--hint schedule` are the same; keep one");
  if (line.file.empty() && line.action != Action::Lsp)
    return wrongArgument("no file is named");
  if (line.namesCall && given.contains("--like"))
    return wrongArgument("give either the values of a call or `--like`, and not both");
  if (line.entry.find(',') != std::string::npos) {
    if (line.action == Action::Explain && line.namesCall)
      return wrongArgument("the values of a call take one `--entry`");
    if (line.action != Action::Compile && line.action != Action::Explain)
      return wrongArgument("`tilec ", commands.at(line.action), "` takes one `--entry`");
    if (!line.arguments.empty())
      return wrongArgument("`--like` takes one `--entry`");
  }
  if (line.stage != "ptx" && !(line.header.empty() && line.depfile.empty()))
    return wrongArgument("`--header` and `--depfile` are for a module, not for `--emit ",
                         line.stage, "`");
  auto isFile = [](const std::string &path) { return !path.empty() && path != "-"; };
  if (!line.depfile.empty() && !isFile(line.header) && !isFile(line.output))
    return wrongArgument("`--depfile` needs a file from `-o` or `--header`");
  return line;
}

std::optional<tile::Value> parseValue(std::string_view text) {
  if (std::optional<manifest::Value> value = manifest::parseValue(text))
    return std::visit(
        []<typename T>(T each) {
          if constexpr (std::is_same_v<T, manifest::ElementType>)
            return tile::Value(manifest::toDlpack(each));
          else if constexpr (std::is_same_v<T, manifest::None>)
            return tile::Value();
          else
            return tile::Value(each);
        },
        *value);
  // The upper half of `u64` is no compile-time value, but an argument may lie there.
  std::uint64_t natural = 0;
  bool hex = text.starts_with("0x");
  const char *begin = text.data(), *end = begin + text.size();
  auto [stop, problem] = std::from_chars(begin + (hex ? 2 : 0), end, natural, hex ? 16 : 10);
  return problem == std::errc() && stop == end ? std::optional(tile::Value(natural)) : std::nullopt;
}

} // namespace tilec::cli
