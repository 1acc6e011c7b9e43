//===- Output.cpp - Writing a file whole, or not at all -------------------===//
#include "tools/tilec/Output.h"

#include "runtime/core/Message.h"
#include "runtime/support/File.h"

#include <filesystem>
#include <unistd.h>

namespace tilec::cli {
namespace {

namespace fs = std::filesystem;

bool writeAll(std::FILE *file, std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0;
}

bool writeFile(const std::string &path, const char *mode, std::string_view bytes) {
  std::FILE *file = std::fopen(path.c_str(), mode);
  bool written = file && writeAll(file, bytes);
  return file && std::fclose(file) == 0 && written;
}

} // namespace

Status writeOutput(const std::string &path, std::string_view bytes) {
  if (path == "-")
    return writeAll(stdout, bytes) ? Status() : fileError("write", "standard output");
  std::error_code ignored;
  fs::file_status old = fs::status(path, ignored);
  // A device or a pipe cannot be replaced.
  if (fs::exists(old) && !fs::is_regular_file(old))
    return writeFile(path, "wb", bytes) ? Status() : fileError("write", path);

  std::string target = fs::exists(old) ? fs::canonical(path, ignored).string() : path;
  std::string temporary = core::concat(target, ".", getpid(), ".tmp");
  bool written = writeFile(temporary, "wbx", bytes);
  if (written && fs::exists(old))
    fs::permissions(temporary, old.permissions(), ignored);
  if (written && std::rename(temporary.c_str(), target.c_str()) == 0)
    return {};
  Error error = fileError("write", path);
  fs::remove(temporary, ignored);
  return error;
}

bool isSameFile(const std::string &a, const std::string &b) {
  std::error_code ignored;
  auto resolve = [&](const std::string &path) {
    fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    return path == "-" || whole.empty() ? fs::path(path) : whole;
  };
  return resolve(a) == resolve(b) || fs::equivalent(a, b, ignored);
}

Status checkNotSource(const std::string &output, const std::string &source) {
  if (std::error_code ignored; fs::equivalent(output, source, ignored))
    return core::wrongArgument("writing `", output, "` would overwrite the program itself");
  return {};
}

} // namespace tilec::cli
