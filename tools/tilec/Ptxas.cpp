//===- Ptxas.cpp - Asks `ptxas` how many registers each kernel takes ------===//
#include "tools/tilec/Ptxas.h"

#include "runtime/core/Message.h"
#include "support/File.h"
#include "tools/tilec/Output.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <fcntl.h>
#include <filesystem>
#include <future>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace tilec::cli {
namespace {

namespace fs = std::filesystem;
using core::concat;

/// Runs `words` with no shell, and gives whether it succeeded. All that it prints goes to `log`.
bool runProgram(std::vector<std::string> words, const std::string &log) {
  std::vector<char *> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i)
    pointers[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  int failure = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  return !failure && waitpid(child, &status, 0) == child && status == 0;
}

/// The number that ends where `unit` first starts.
std::optional<int> numberBefore(std::string_view log, std::string_view unit) {
  std::size_t end = log.find(unit);
  if (end == std::string_view::npos)
    return std::nullopt;
  std::string_view digits = log.substr(0, end);
  digits.remove_prefix(digits.find_last_not_of("0123456789") + 1);
  int number = 0;
  bool isNumber = std::from_chars(digits.begin(), digits.end(), number).ec == std::errc();
  return isNumber ? std::optional(number) : std::nullopt;
}

/// Its files start with `stem`.
Status assemble(const std::string &ptxas, report::Kernel &kernel, const sm::Target &target,
                const std::string &stem) {
  TILE_TRY(writeOutput(stem + ".ptx", kernel.ptx));
  bool succeeded =
      runProgram({ptxas, "-v", concat("-arch=", target.name), stem + ".ptx", "-o", stem + ".cubin"},
                 stem + ".log");
  Expected<std::string> log = readFile(stem + ".log");
  TILE_TRY(log);
  std::optional<int> count = numberBefore(*log, " registers");
  if (!succeeded || !count)
    return Error{ErrorCode::Io, concat("`", ptxas, "` did not count the registers of `",
                                       kernel.name, "`: ", log->substr(0, log->find('\n')))};
  kernel.registers.count = *count;
  kernel.registers.source = "ptxas";
  kernel.registers.spilledBytes = numberBefore(*log, " bytes spill stores").value_or(0);
  kernel.isSerialised = log->find("instructions are serialized") != std::string::npos;
  kernel.occupancy = occupancyOf(kernel, target);
  return {};
}

Status assembleAll(const std::string &ptxas, const std::vector<report::Kernel *> &kernels,
                   const sm::Target &target) {
  std::error_code error;
  std::string folder = (fs::temp_directory_path(error) / "tilec-XXXXXX").string();
  if (error || !mkdtemp(folder.data()))
    return Error{ErrorCode::Io, "cannot make a temporary folder for `ptxas`"};
  std::vector<Status> results(kernels.size());
  std::atomic<std::size_t> next = 0;
  auto work = [&] {
    for (std::size_t i = next++; i < kernels.size(); i = next++)
      results[i] = assemble(ptxas, *kernels[i], target, concat(folder, "/", i));
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 <
         std::min<std::size_t>(std::thread::hardware_concurrency(), kernels.size()))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void> &other : others)
    other.get();
  fs::remove_all(folder, error);
  for (const Status &result : results)
    TILE_TRY(result);
  return {};
}

/// What only `ptxas` knows is a slow path, unless the compiler has named its place already.
void reportFindings(report::Entry &entry, const report::Kernel &kernel) {
  auto add = [&](std::string_view known, const std::string &message) {
    if (std::ranges::any_of(entry.slowPaths, [&](const report::SlowPath &path) {
          return path.message.find(known) != std::string::npos &&
                 std::ranges::count(path.kernels, kernel.name);
        }))
      return;
    std::string text = concat(kernel.file, ":", kernel.line, ":1: warning: ", message);
    entry.slowPaths.push_back({kernel.file, kernel.line, 1, message, text, {kernel.name}});
  };
  if (kernel.registers.spilledBytes)
    add("tiles spill",
        concat("each thread spills ", kernel.registers.spilledBytes,
               " bytes to local memory, because `ptxas` ran out of registers",
               entry.kind == "kernel" ? "; use smaller tiles, or hint more `warps`" : ""));
  if (kernel.isSerialised)
    add("waits for the one before", "each `wgmma` waits for the one before it, because `ptxas` "
                                    "could not keep their registers apart");
}

} // namespace

std::string findPtxas() {
  const char *path = std::getenv("PATH");
  std::istringstream folders(path ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (std::string file = folder + "/ptxas"; !folder.empty() && access(file.c_str(), X_OK) == 0)
      return file;
  return "";
}

Status countRegisters(const std::string &ptxas, report::Explanation &explanation) {
  std::vector<report::Kernel *> kernels;
  for (report::Entry &entry : explanation.entries)
    for (report::Kernel &kernel : entry.kernels)
      kernels.push_back(&kernel);
  Status status = assembleAll(ptxas, kernels, *sm::findTarget(explanation.target));
  for (report::Entry &entry : explanation.entries)
    for (report::Kernel &kernel : entry.kernels) {
      kernel.ptx.clear();
      reportFindings(entry, kernel);
    }
  return status;
}

} // namespace tilec::cli
