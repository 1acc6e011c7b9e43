//===- Files.cpp - Replaces whole files -----------------------------------===//
#include "Files.h"

#include <cstdio>
#include <cstring>

#include <unistd.h>

namespace train {
namespace {

namespace fs = std::filesystem;

/// Follows links, since a rename would replace the link itself.
Path resolve(const Path &file) { return fs::weakly_canonical(fs::absolute(file)); }

/// A file that is removed unless it is committed.
class Draft {
public:
  explicit Draft(const Path &file) : shown(file), target(resolve(file)), path(target) {
    if (fs::exists(target) && !fs::is_regular_file(target))
      fail(shown, "it cannot be written: it is not a regular file");
    path += "." + std::to_string(getpid()) + ".tmp";
    stream = std::fopen(path.c_str(), "wb");
    check(stream != nullptr);
  }
  Draft(const Draft &) = delete;
  ~Draft() {
    std::fclose(stream);
    std::remove(path.c_str());
  }

  void append(std::string_view bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, stream) == 1);
  }

  void commit() {
    // Without the sync, a power cut could keep the rename and lose the bytes.
    check(std::fflush(stream) == 0 && fsync(fileno(stream)) == 0);
    check(std::rename(path.c_str(), target.c_str()) == 0);
  }

private:
  void check(bool succeeded) const {
    if (!succeeded)
      fail(shown, std::string("it cannot be written: ") + std::strerror(errno));
  }

  Path shown, target, path;
  std::FILE *stream;
};

} // namespace

void replaceFile(const Path &file, std::span<const std::string_view> parts) {
  Draft draft(file);
  for (std::string_view part : parts)
    draft.append(part);
  draft.commit();
}

void checkReplaceable(const Path &file) { Draft draft(file); }

bool isSameFile(const Path &one, const Path &other) { return resolve(one) == resolve(other); }

} // namespace train
