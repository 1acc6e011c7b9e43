//===- Output.cpp - Writing a file whole, or not at all -------------------===//
#include "tools/tilec/Output.h"

#include "runtime/core/Message.h"
#include "support/File.h"

#include <charconv>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace tilec::cli {
namespace {

namespace fs = std::filesystem;

/// Where a path leads, whether or not anything is there.
struct Destination {
  fs::path path;
  int descriptor = -1;
};

Destination follow(const std::string &given) {
  constexpr int mostLinks = 40;
  std::error_code ignored;
  fs::path path = fs::absolute(given == "-" ? "/proc/self/fd/1" : given, ignored);
  for (int links = 0; links < mostLinks; ++links) {
    fs::path folder = fs::canonical(path.parent_path(), ignored);
    if (folder.empty())
      break;
    std::string name = path.filename();
    path = folder / name;
    if (!fs::is_symlink(path, ignored))
      break;
    if (int descriptor = 0;
        fs::equivalent(folder, "/proc/self/fd", ignored) &&
        std::from_chars(name.data(), name.data() + name.size(), descriptor).ec == std::errc())
      return {path, descriptor};
    path = folder / fs::read_symlink(path, ignored);
  }
  return {path};
}

/// Takes over `descriptor`, which is negative if it could not be opened.
bool writeAndClose(int descriptor, std::string_view bytes) {
  std::FILE *file = descriptor < 0 ? nullptr : fdopen(descriptor, "wb");
  bool written = file && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                 std::fflush(file) == 0;
  return file && std::fclose(file) == 0 && written;
}

Status replaceFile(const fs::path &target, const std::string &name, std::string_view bytes) {
  struct stat old;
  bool exists = stat(target.c_str(), &old) == 0;
  // A rename would get round a file's being read-only.
  if (exists ? access(target.c_str(), W_OK) != 0 : errno != ENOENT)
    return fileError("write", name);
  fs::path temporary;
  int descriptor = -1;
  for (int attempt = 0; descriptor < 0; ++attempt) {
    temporary = target.parent_path() / core::concat(".tilec-", getpid(), "-", attempt, ".tmp");
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno != EEXIST)
      return fileError("write", name);
  }
  if (exists)
    fchmod(descriptor, old.st_mode & 0777);
  if (writeAndClose(descriptor, bytes) && std::rename(temporary.c_str(), target.c_str()) == 0)
    return {};
  Error error = fileError("write", name);
  unlink(temporary.c_str());
  return error;
}

} // namespace

Status writeOutput(const std::string &path, std::string_view bytes) {
  auto [target, descriptor] = path == "-" ? Destination{{}, STDOUT_FILENO} : follow(path);
  std::error_code ignored;
  if (descriptor >= 0) {
    TILE_TRY(flushStandardOutput());
    descriptor = dup(descriptor);
  } else if (fs::exists(target, ignored) && !fs::is_regular_file(target, ignored)) {
    descriptor = open(target.c_str(), O_WRONLY | O_CLOEXEC); // A device or a pipe.
  } else {
    return replaceFile(target, path, bytes);
  }
  return writeAndClose(descriptor, bytes)
             ? Status()
             : fileError("write", path == "-" ? "standard output" : path);
}

Status flushStandardOutput() {
  if (std::fflush(stdout) != 0)
    return fileError("write", "standard output");
  if (std::ferror(stdout))
    return Error{ErrorCode::Io, "cannot write `standard output`: some of what was printed is lost"};
  return {};
}

bool isSameFile(const std::string &a, const std::string &b) {
  fs::path first = follow(a).path, second = follow(b).path;
  // `fs::equivalent` does not compare pipes.
  struct stat one, other;
  return first == second || (stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 &&
                             one.st_dev == other.st_dev && one.st_ino == other.st_ino);
}

} // namespace tilec::cli
