//===- File.h - Reading a whole file --------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace tilec {

/// What `errno` says about `action` on `path`.
inline Error fileError(const std::string &action, const std::string &path) {
  std::string reason = std::generic_category().message(errno);
  return {ErrorCode::Io, "cannot " + action + " `" + path + "`: " + reason};
}

/// Stops soon after `limit` bytes, so that a caller can refuse a file of any size.
inline Expected<std::string> readFile(const std::string &path, std::size_t limit = -1) {
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::fopen(path.c_str(), "rbe"),
                                                        std::fclose);
  std::string bytes;
  std::array<char, 1 << 14> block;
  while (file && bytes.size() <= limit && !std::feof(file.get()) && !std::ferror(file.get()))
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  if (!file || std::ferror(file.get()))
    return fileError("read", path);
  return bytes;
}

} // namespace tilec
